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

// callPause is how often a caller looks whether the lane it waits for still exists.
const callPause = 100 * time.Millisecond

// A folder joins lanes in different network namespaces.
//
// A socket's file outlives a killed process, so no lane listens on one. A lane
// shows that it exists by a lock on one byte of the folder itself, which the
// kernel drops with the process, and watches the folder. To dial it, the caller
// makes a socket that is named after the two, and the lane connects to that.
// The name lasts only until then. If the caller is killed in that moment, the
// next lane to look at the folder removes the name.
type folder struct {
	dir   *os.File // holds the lock
	root  *os.Root
	boot  []byte // keeps machines apart that share the folder over a network
	own   station
	calls atomic.Uint64
}

// A station stands for a lane in a folder. It is the offset of its locked byte.
type station int64

// callName holds the station called, the caller's, and a number for the call.
const callName = "tagwire-%x-%x-%x"

func openFolder(path, address string) (_ *folder, err error) {
	f := new(folder)
	if f.boot, err = os.ReadFile("/proc/sys/kernel/random/boot_id"); err != nil {
		return nil, err
	}
	if f.root, err = os.OpenRoot(path); err != nil {
		return nil, err
	}
	if f.dir, err = f.root.Open("."); err != nil {
		return nil, errors.Join(err, f.root.Close())
	}
	f.own = f.stationOf(address)
	if _, err := f.lock(unix.F_OFD_SETLK, unix.F_RDLCK, f.own); err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", path, err), f.close())
	}
	return f, nil
}

func (f *folder) stationOf(address string) station {
	sum := sha256.Sum256(fmt.Append(nil, string(f.boot), address))
	return station(binary.LittleEndian.Uint64(sum[:]) >> 2)
}

// lock applies a command of fcntl to a station's byte, and returns the type of lock that it reports.
func (f *folder) lock(command int, kind int16, s station) (int16, error) {
	lock := unix.Flock_t{Type: kind, Start: int64(s), Len: 1}
	err := unix.FcntlFlock(f.dir.Fd(), command, &lock)
	return lock.Type, err
}

// gone reports whether a station is known to have no lane.
func (f *folder) gone(s station) bool {
	kind, err := f.lock(unix.F_OFD_GETLK, unix.F_WRLCK, s)
	return s != f.own && err == nil && kind == unix.F_UNLCK
}

// path returns a name for an entry that fits a socket address, however long the folder's is.
func (f *folder) path(name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", f.dir.Fd(), name)
}

// call has the lane with the given address connect to this one.
func (f *folder) call(ctx context.Context, address string) (net.Conn, error) {
	to := f.stationOf(address)
	if f.gone(to) {
		return nil, tl.ErrNotHere
	}
	name := fmt.Sprintf(callName, to, f.own, f.calls.Add(1))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: f.path(name)})
	if err != nil {
		return nil, fmt.Errorf("making a socket in TAGWIRE_SOCKET_DIR: %w", explainLimit(err))
	}
	hangUp := func() { _ = listener.Close() } // which removes the name, and may be done twice
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	for !f.gone(to) {
		// The change of mode is what wakes the peer. It also lets in another user,
		// who must still pass the handshake. No name means that the peer has come.
		if err := f.root.Chmod(name, 0o666); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("sharing a socket in TAGWIRE_SOCKET_DIR: %w", err)
		}
		_ = listener.SetDeadline(time.Now().Add(callPause)) // if it is closed, Accept says so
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

// answer connects to those who are calling this lane, and clears away the calls
// of lanes that have gone. A caller that it fails to reach asks again.
func (f *folder) answer() (conns []net.Conn) {
	entries, _ := fs.ReadDir(f.root.FS(), ".")
	for _, entry := range entries {
		var to, from station
		var number uint64
		name := entry.Name()
		if _, err := fmt.Sscanf(name, callName, &to, &from, &number); err != nil || entry.Type() != fs.ModeSocket {
			continue
		}
		done := f.gone(from)
		if !done && to == f.own {
			conn, err := net.Dial("unix", f.path(name))
			if done = err == nil; done {
				conns = append(conns, conn)
			}
		}
		if done {
			_ = f.root.Remove(name) // its owner may have been quicker
		}
	}
	return conns
}

// leave tells callers that this lane no longer answers.
func (f *folder) leave() error {
	_, err := f.lock(unix.F_OFD_SETLK, unix.F_UNLCK, f.own)
	return err
}

func (f *folder) close() error { return errors.Join(f.dir.Close(), f.root.Close()) }
