package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
)

func (h thisHost) store() closingStore { return &socketStore{name: "@" + h.name()} }

// A socketStore is a store on an abstract Unix socket, which has no file and disappears with
// its process. Each end checks that the other is the same user.
type socketStore struct {
	name     string
	listener net.Listener // rank 0's
	serving  sync.WaitGroup
}

func (b *socketStore) post(ctx context.Context, id string) (err error) {
	b.listener, err = new(net.ListenConfig).Listen(ctx, "unix", b.name)
	if err != nil {
		return fmt.Errorf("%w: another process on this host is rank 0 of a job that meets in the same place; set %s", err, rootAdvice)
	}
	b.serving.Go(func() {
		for {
			conn, err := b.listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of descriptors, for now
				time.Sleep(10 * time.Millisecond)
				continue
			case checkUser(conn) == nil:
				_, _ = io.WriteString(conn, id) // too short to block, and the reader asks again
			}
			conn.Close()
		}
	})
	return nil
}

func (b *socketStore) read(ctx context.Context) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", b.name)
	if err != nil {
		return "", fmt.Errorf("%w on this host (ranks in separate containers need TAGWIRE_ROOT)", bootstrap.ErrAbsent)
	}
	defer conn.Close()
	if err := checkUser(conn); err != nil {
		return "", fmt.Errorf("the socket %s, where the job's ranks meet: %w; set %s", b.name, err, rootAdvice)
	}
	release := handshake.Bind(ctx, conn)
	id, err := io.ReadAll(io.LimitReader(conn, maxIDText))
	if release() != nil || err != nil || len(id) == 0 {
		return "", fmt.Errorf("%w: it does not answer on %s", bootstrap.ErrAbsent, b.name)
	}
	return string(id), nil
}

func (b *socketStore) close() {
	if b.listener != nil {
		b.listener.Close()
		b.serving.Wait()
	}
}

// checkUser fails unless the far end of a Unix connection is this process's user.
func checkUser(conn net.Conn) error {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(closed, err); err != nil {
		return err
	}
	if int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("user %d holds it", peer.Uid)
	}
	return nil
}
