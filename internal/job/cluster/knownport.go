package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// A knownPort is the venue at which rank 0 listens on a port that all ranks know.
type knownPort struct {
	port  int
	hosts []string // where rank 0 may be, the likeliest first
	// guessed says that the hosts may all be wrong. Rank 0 then also writes its
	// addresses to a file in the user's folder, for hosts that share it.
	guessed bool
}

// portOf picks a port for a job, below those that systems hand out by themselves.
func portOf(identity string) int {
	const first, count = 20000, 9000
	h := fnv.New32a()
	h.Write([]byte(identity))
	return first + int(h.Sum32()%count)
}

func (p knownPort) meet(ctx context.Context, v visit) ([][]byte, error) {
	return v.withSecret(func(source secretSource) ([][]byte, error) {
		if v.Rank == 0 {
			return p.host(ctx, v, source)
		}
		return p.seek(ctx, v, source)
	})
}

// host is rank 0's part.
func (p knownPort) host(ctx context.Context, v visit, source secretSource) ([][]byte, error) {
	root, err := p.startRoot(ctx, v, source)
	if err != nil {
		// If another job of this user has the port, this job's ranks may have joined that one.
		if lead, unknown := p.lead(ctx, v, source, nil); unknown == nil {
			err = cmp.Or(bootstrap.Claim(ctx, lead, v.entry), err)
		}
		return nil, err
	}
	if file := p.addressFile(v); file != nil {
		defer file.close()
		err := postAddresses(ctx, file, root.Ticket().Where)
		if err != nil {
			v.log.Info("the other ranks must find rank 0 without its file", "error", err)
		}
	}
	return v.joinOwn(ctx, root)
}

func (p knownPort) startRoot(ctx context.Context, v visit, source secretSource) (*bootstrap.Root, error) {
	secret, err := source.create(ctx, p.place(v))
	if err != nil {
		return nil, err
	}
	// This host may know its name by another address than the others do, or not yet at all.
	listen := p.on("")
	if v.OneHost {
		listen = p.on(p.hosts[0])
	}
	var opts []bootstrap.RootOption
	if !p.guessed { // a launcher's identity for the job keeps others out
		opts = append(opts, bootstrap.Shared())
	}
	root, err := bootstrap.NewRootOn(ctx, v.entry.Network, listen, p.key(v, secret), v.log, opts...)
	if err != nil {
		return nil, fmt.Errorf("%w; to meet on another port, set %s", err, rootAdvice)
	}
	return root, nil
}

// seek is the part of the other ranks.
func (p knownPort) seek(ctx context.Context, v visit, source secretSource) ([][]byte, error) {
	file := p.addressFile(v)
	cards, err := bootstrap.Seek(ctx, v.entry, v.log, func(ctx context.Context) (bootstrap.Lead, error) {
		return p.lead(ctx, v, source, readAddresses(ctx, file))
	})
	if p.guessed && errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w; if the ranks cannot find rank 0, set %s", err, rootAdvice)
	}
	return cards, err
}

// lead returns where to look for rank 0: at the given addresses, and then on p's hosts.
func (p knownPort) lead(ctx context.Context, v visit, source secretSource, addrs []string) (bootstrap.Lead, error) {
	for _, host := range p.hosts {
		if !slices.Contains(addrs, p.on(host)) {
			addrs = append(addrs, p.on(host))
		}
	}
	if addrs == nil {
		return bootstrap.Lead{}, bootstrap.ErrAbsent
	}
	secret, err := source.read(ctx, p.place(v))
	return bootstrap.Lead{Key: p.key(v, secret), Addrs: addrs, Loopback: v.OneHost}, err
}

func (p knownPort) on(host string) string { return net.JoinHostPort(host, strconv.Itoa(p.port)) }

// place leaves out the hosts, since ranks may know rank 0's by different names.
func (p knownPort) place(v visit) string { return v.identity + p.on("") }

// key has the identity in it because one secret may serve many jobs.
func (knownPort) key(v visit, secret []byte) handshake.Key {
	return handshake.DeriveKey(append([]byte(v.identity), secret...))
}

// addressFile returns the file for rank 0's addresses, or nil if none is needed or there is no home.
func (p knownPort) addressFile(v visit) *fileBoard {
	folder, err := v.userFolder()
	if !p.guessed || err != nil {
		return nil
	}
	return &fileBoard{path: filepath.Join(folder, thisHost(v.identity).name())}
}

// postAddresses writes an ID that has no key.
func postAddresses(ctx context.Context, file *fileBoard, where tcpnet.Location) error {
	if err := os.MkdirAll(filepath.Dir(file.path), 0o700); err != nil {
		return err
	}
	return file.post(ctx, bootstrap.FormatID(bootstrap.Ticket{Where: where}.Pack()))
}

// readAddresses returns what [postAddresses] has written, or nil. So it does for a nil file.
func readAddresses(ctx context.Context, file *fileBoard) []string {
	if file == nil {
		return nil
	}
	t, err := readTicket(ctx, file)
	if err != nil {
		return nil
	}
	return t.Where.Candidates()
}
