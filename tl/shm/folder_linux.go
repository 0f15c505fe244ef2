package shm

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/tl"
)

// dialPause is how often a dialer checks that the lane it waits for still exists.
const dialPause = 100 * time.Millisecond

// A folder connects lanes in different network namespaces.
//
// A socket's file outlives a killed process, so no lane listens on one for long. Instead a
// lane watches the folder, and shows that it exists by locking one byte of the folder itself.
// The kernel drops that lock with the process. A dialer listens on a socket that is named
// after the two lanes, and removes it once the other lane has connected. If the dialer is
// killed before that, the next lane to read the folder removes the socket.
type folder struct {
	dir   *os.File // holds the lock
	root  *os.Root
	boot  []byte // keeps machines apart that share the folder over a network
	own   lockOffset
	dials atomic.Uint64
}

// A lockOffset identifies a lane in a folder. It is the offset of the byte that the lane
// locks.
type lockOffset int64

// socketName holds the acceptor's lock offset, the dialer's, and a number for the dial.
const socketName = "tagwire-%x-%x-%x"

func openFolder(path, address string) (_ *folder, err error) {
	f := new(folder)
	f.boot, err = os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	f.root, err = os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	f.dir, err = f.root.Open(".")
	if err != nil {
		return nil, errors.Join(err, f.root.Close())
	}
	f.own = f.lockOffsetOf(address)
	if _, err := f.lock(unix.F_OFD_SETLK, unix.F_RDLCK, f.own); err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", path, err), f.close())
	}
	return f, nil
}

func (f *folder) lockOffsetOf(address string) lockOffset {
	sum := sha256.Sum256(fmt.Append(nil, string(f.boot), address))
	return lockOffset(binary.LittleEndian.Uint64(sum[:]) >> 2)
}

// lock applies a command of fcntl to the byte at s, and returns the type of lock that it
// reports.
func (f *folder) lock(command int, kind int16, s lockOffset) (int16, error) {
	lock := unix.Flock_t{Type: kind, Start: int64(s), Len: 1}
	err := unix.FcntlFlock(f.dir.Fd(), command, &lock)
	return lock.Type, err
}

// gone reports whether the lane with lock offset s is known not to exist.
func (f *folder) gone(s lockOffset) bool {
	kind, err := f.lock(unix.F_OFD_GETLK, unix.F_WRLCK, s)
	return s != f.own && err == nil && kind == unix.F_UNLCK
}

// path returns a name for an entry that fits a socket address, however long the folder's is.
func (f *folder) path(name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", f.dir.Fd(), name)
}

// dial has the lane with the given address connect to this one.
func (f *folder) dial(ctx context.Context, address string) (net.Conn, error) {
	to := f.lockOffsetOf(address)
	if f.gone(to) {
		return nil, tl.ErrNotHere
	}
	name := fmt.Sprintf(socketName, to, f.own, f.dials.Add(1))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: f.path(name)})
	if err != nil {
		return nil, fmt.Errorf("making a socket in TAGWIRE_SOCKET_DIR: %w", explainLimit(err))
	}
	closeListener := func() { _ = listener.Close() } // which removes the name, and may be done twice
	defer closeListener()
	defer context.AfterFunc(ctx, closeListener)()

	for !f.gone(to) {
		// The change of mode is what wakes the peer. It also lets in another user,
		// who must still pass the handshake. If the name is gone, the peer has connected.
		if err := f.root.Chmod(name, 0o666); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("sharing a socket in TAGWIRE_SOCKET_DIR: %w", err)
		}
		_ = listener.SetDeadline(time.Now().Add(dialPause)) // if it is closed, Accept says so
		conn, err := listener.Accept()
		switch {
		case err == nil:
			return conn, nil
		case ctx.Err() != nil:
			return nil, fmt.Errorf("the peer shares TAGWIRE_SOCKET_DIR but has not answered: %w", context.Cause(ctx))
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return nil, explainLimit(err)
		}
	}
	return nil, tl.ErrNotHere
}

// accept connects to the sockets of those who are dialing this lane, and removes the sockets
// of lanes that have gone. A dialer that it fails to reach tries again.
func (f *folder) accept() (conns []net.Conn) {
	entries, _ := fs.ReadDir(f.root.FS(), ".")
	for _, entry := range entries {
		var to, from lockOffset
		var number uint64
		name := entry.Name()
		if _, err := fmt.Sscanf(name, socketName, &to, &from, &number); err != nil || entry.Type() != fs.ModeSocket {
			continue
		}
		done := f.gone(from)
		if !done && to == f.own {
			conn, err := net.Dial("unix", f.path(name))
			done = err == nil
			if done {
				conns = append(conns, conn)
			}
		}
		if done {
			_ = f.root.Remove(name) // its owner may have been quicker
		}
	}
	return conns
}

// leave tells dialers that this lane accepts no more connections.
func (f *folder) leave() error {
	_, err := f.lock(unix.F_OFD_SETLK, unix.F_UNLCK, f.own)
	return err
}

func (f *folder) close() error { return errors.Join(f.dir.Close(), f.root.Close()) }
