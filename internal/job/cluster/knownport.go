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

// A knownPort is discovery in which rank 0 listens on a port that all ranks know.
type knownPort struct {
	port  int
	hosts []string // where rank 0 may be, the likeliest first
	// hostsUncertain says that the hosts are only a guess, and may all be wrong. Rank 0 then
	// also writes its addresses to a file in the user's folder, for hosts that share it.
	hostsUncertain bool
}

// portOf derives a port from a job's identity. It is below the range of ephemeral ports.
func portOf(identity string) int {
	const first, count = 20000, 9000
	h := fnv.New32a()
	h.Write([]byte(identity))
	return first + int(h.Sum32()%count)
}

func (p knownPort) meet(ctx context.Context, v participant) ([][]byte, error) {
	return v.withSecret(func(source secretSource) ([][]byte, error) {
		if v.Rank == 0 {
			return p.host(ctx, v, source)
		}
		return p.seek(ctx, v, source)
	})
}

// host starts the root and joins it. Rank 0 calls it.
func (p knownPort) host(ctx context.Context, v participant, source secretSource) ([][]byte, error) {
	root, err := p.startRoot(ctx, v, source)
	if err != nil {
		// If another job of this user has the port, this job's ranks may have joined that one.
		if target, unknown := p.target(ctx, v, source, nil); unknown == nil {
			err = cmp.Or(bootstrap.ReportCollision(ctx, target, v.entry), err)
		}
		return nil, err
	}
	if file := p.addressFile(v); file != nil {
		defer file.close()
		err := postAddresses(ctx, file, root.Info().Where)
		if err != nil {
			v.log.Info("the other ranks must find rank 0 without its file", "error", err)
		}
	}
	return v.joinOwnRoot(ctx, root)
}

func (p knownPort) startRoot(ctx context.Context, v participant, source secretSource) (*bootstrap.Root, error) {
	secret, err := source.create(ctx, p.secretName(v))
	if err != nil {
		return nil, err
	}
	// Listen on every interface: this host's name may resolve differently here than on other
	// hosts, or not resolve yet.
	listen := p.hostPort("")
	if v.OneHost {
		listen = p.hostPort(p.hosts[0])
	}
	var opts []bootstrap.RootOption
	if !p.hostsUncertain { // the user chose the port, so another job may have it too
		opts = append(opts, bootstrap.Shared())
	}
	root, err := bootstrap.NewRootOn(ctx, v.entry.Network, listen, p.key(v, secret), v.log, opts...)
	if err != nil {
		return nil, fmt.Errorf("%w; to meet on another port, set %s", err, rootAdvice)
	}
	return root, nil
}

// seek finds the root and joins it. All ranks but 0 call it.
func (p knownPort) seek(ctx context.Context, v participant, source secretSource) ([][]byte, error) {
	file := p.addressFile(v)
	payloads, err := bootstrap.Seek(ctx, v.entry, v.log, func(ctx context.Context) (bootstrap.Target, error) {
		return p.target(ctx, v, source, readAddresses(ctx, file))
	})
	if p.hostsUncertain && errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w; if the ranks cannot find rank 0, set %s", err, rootAdvice)
	}
	return payloads, err
}

// target returns where to look for rank 0: at the given addresses, and then on p's hosts.
func (p knownPort) target(ctx context.Context, v participant, source secretSource, addrs []string) (bootstrap.Target, error) {
	for _, host := range p.hosts {
		if !slices.Contains(addrs, p.hostPort(host)) {
			addrs = append(addrs, p.hostPort(host))
		}
	}
	if addrs == nil {
		return bootstrap.Target{}, bootstrap.ErrAbsent
	}
	secret, err := source.read(ctx, p.secretName(v))
	return bootstrap.Target{Key: p.key(v, secret), Addrs: addrs, Loopback: v.OneHost}, err
}

func (p knownPort) hostPort(host string) string { return net.JoinHostPort(host, strconv.Itoa(p.port)) }

// secretName returns the name under which rank 0 offers a [hostSecret]. It leaves out the
// hosts, since ranks may know rank 0's host by different names.
func (p knownPort) secretName(v participant) string { return v.identity + p.hostPort("") }

// key derives the root's key. It includes the job's identity, because one secret may serve
// many jobs.
func (knownPort) key(v participant, secret []byte) handshake.Key {
	return handshake.DeriveKey(append([]byte(v.identity), secret...))
}

// addressFile returns the file for rank 0's addresses, or nil if none is needed or there is no home.
func (p knownPort) addressFile(v participant) *fileStore {
	folder, err := v.userFolder()
	if !p.hostsUncertain || err != nil {
		return nil
	}
	return &fileStore{path: filepath.Join(folder, thisHost(v.identity).name())}
}

// postAddresses writes an ID that has no key.
func postAddresses(ctx context.Context, file *fileStore, where tcpnet.Location) error {
	if err := os.MkdirAll(filepath.Dir(file.path), 0o700); err != nil {
		return err
	}
	return file.post(ctx, bootstrap.FormatID(bootstrap.RootInfo{Where: where}.Pack()))
}

// readAddresses returns what [postAddresses] has written, or nil if there is nothing or file
// is nil.
func readAddresses(ctx context.Context, file *fileStore) []string {
	if file == nil {
		return nil
	}
	t, err := readRootInfo(ctx, file)
	if err != nil {
		return nil
	}
	return t.Where.Candidates()
}
