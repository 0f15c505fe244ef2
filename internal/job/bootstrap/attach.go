package bootstrap

import (
	"context"
	"time"

	"github.com/tagwire/tagwire/internal/net/handshake"
)

// parentPatience is how long a rank tries its parent before it stays with the root.
const parentPatience = 10 * time.Second

// An uplink is a rank's connection to the root, or to its parent.
type uplink struct {
	*channel
	parent int // a rank, or noParent
}

const noParent = -1

// move follows the root's order to go to a parent, and returns where the rank is
// then. It leaves the root only once the parent has it, so a rank that dies is
// missed by one of them.
func move(ctx context.Context, root *channel, key handshake.Key, e Entry, to parent) uplink {
	below, err := attach(ctx, Lead{Key: key, Addrs: to.where.Candidates()}, e)
	if err != nil {
		_ = root.send(kindStay, nil) // the next read finds out
		return uplink{root, noParent}
	}
	_ = root.send(kindMove, nil) // if the root has given up, the parent will say why
	root.conn.Close()
	return uplink{below, to.rank}
}

func attach(ctx context.Context, to Lead, e Entry) (*channel, error) {
	ctx, cancel := context.WithTimeout(ctx, parentPatience)
	defer cancel()
	l, err := to.dial(ctx, e.Network)
	if err != nil {
		return nil, err
	}
	release := handshake.Bind(ctx, l.conn)
	k := kind(0)
	if err = l.send(kindAttach, encodeRank(e.Rank)); err == nil {
		k, _, err = l.receive()
	}
	_ = release() // an interruption shows as a failed read or write
	if err == nil && k != kindAttach {
		err = errMalformed
	}
	if err != nil {
		l.conn.Close()
		return nil, err
	}
	return l, nil
}
