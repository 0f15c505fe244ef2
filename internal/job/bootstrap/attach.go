package bootstrap

import (
	"context"
	"time"

	"github.com/tagwire/tagwire/internal/net/handshake"
)

// parentTimeout is how long a rank tries to reach its parent before it stays with the root.
const parentTimeout = 10 * time.Second

// An uplink is a rank's connection to the root, or to its parent.
type uplink struct {
	*channel
	parent int // a rank, or noParent
}

const noParent = -1

// move connects a rank to the parent that the root has assigned, and returns its uplink: the
// parent, or the root if that fails. It closes the root's connection only after the parent has
// accepted it, so one of the two always notices if the rank dies.
func move(ctx context.Context, root *channel, key handshake.Key, e Entry, to parent) uplink {
	below, err := attach(ctx, Target{Key: key, Addrs: to.where.Candidates()}, e)
	if err != nil {
		_ = root.send(kindStay, nil) // the next read reports a broken connection
		return uplink{root, noParent}
	}
	_ = root.send(kindMove, nil) // if the root has given up, the parent will say why
	root.conn.Close()
	return uplink{below, to.rank}
}

func attach(ctx context.Context, to Target, e Entry) (*channel, error) {
	ctx, cancel := context.WithTimeout(ctx, parentTimeout)
	defer cancel()
	l, err := to.dial(ctx, e.Network)
	if err != nil {
		return nil, err
	}
	release := handshake.Bind(ctx, l.conn)
	k := kind(0)
	err = l.send(kindAttach, encodeRank(e.Rank))
	if err == nil {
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
