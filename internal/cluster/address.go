package cluster

import (
	"context"
	"fmt"
	"hash/fnv"
	"net"
	"strconv"
	"strings"

	"github.com/tagwire/tagwire/internal/bootstrap"
	"github.com/tagwire/tagwire/internal/handshake"
)

// rootAdvice completes a sentence that begins "set".
const rootAdvice = "TAGWIRE_ROOT to rank 0's host and a free port, such as node1:7000, or to the path of a file on a disk that all ranks share"

// An address is the venue at which rank 0 listens on a port that all know.
type address struct {
	host string
	port int
}

// parseRoot parses TAGWIRE_ROOT.
func parseRoot(text string) (venue, error) {
	if path, ok := strings.CutPrefix(text, "file://"); ok && path != "" {
		return sharedFile(path), nil
	}
	if strings.ContainsAny(text, `/\`) && !strings.Contains(text, "://") {
		return sharedFile(text), nil
	}
	host, portText, err := net.SplitHostPort(strings.TrimPrefix(strings.TrimSuffix(text, "/"), "tcp://"))
	port, _ := strconv.ParseUint(portText, 10, 32)
	if err != nil || host == "" || port < 1 || port > 65535 {
		return nil, fmt.Errorf("TAGWIRE_ROOT=%.200q: want rank 0's host and port, such as node1:7000 or [fd00::1]:7000, or a path, such as ./job.root", text)
	}
	return address{host, int(port)}, nil
}

// addressOf picks a port for a job, below those that systems hand out by themselves.
func addressOf(host, identity string) address {
	const first, count = 20000, 9000
	h := fnv.New32a()
	h.Write([]byte(identity))
	return address{host, first + int(h.Sum32()%count)}
}

func (a address) String() string { return net.JoinHostPort(a.host, strconv.Itoa(a.port)) }

func (a address) meet(ctx context.Context, v visit) (Meeting, error) {
	// The identity is in the key even with a secret, which may serve many jobs.
	key := handshake.DeriveKey(append([]byte(v.identity), v.secret...))
	m := Meeting{Guessable: v.secret == nil}
	lead := bootstrap.Lead{Key: key, Addrs: []string{a.String()}, Loopback: v.OneHost}
	if v.Rank != 0 {
		var err error
		m.Cards, err = bootstrap.Seek(ctx, v.entry, v.log, func(context.Context) (bootstrap.Lead, error) { return lead, nil })
		return m, err
	}
	root, err := bootstrap.NewRootOn(ctx, v.entry.Network, a.listen(v.OneHost), key, v.log, bootstrap.Shared())
	if err != nil {
		clash := bootstrap.Claim(ctx, lead, v.entry)
		if clash != nil {
			return m, clash
		}
		return m, fmt.Errorf("%w; to meet elsewhere than at %s, set %s", err, a, rootAdvice)
	}
	m.Cards, err = root.Join(ctx, v.entry)
	return m, err
}

func (a address) loopback() bool {
	return strings.EqualFold(a.host, "localhost") || net.ParseIP(a.host).IsLoopback()
}

// listen returns what rank 0 binds. Its own host may know the name by another
// address than the others do, or not yet at all, so that is every interface
// unless the job is on one host.
func (a address) listen(oneHost bool) string {
	if oneHost {
		return a.String()
	}
	return ":" + strconv.Itoa(a.port)
}
