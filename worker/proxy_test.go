package worker_test

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A tap sees each chunk that a proxy forwards, with its offset in the stream. It
// returns what to forward, and whether to cut the connection after that. Calls
// do not overlap.
type tap func(chunk []byte, offset int, toDialer bool) (forward []byte, cut bool)

// serveLoopback hands each connection to a loopback port to serve, which must
// return once the other end has closed. It returns the host and port.
func serveLoopback(tb testing.TB, serve func(conn net.Conn)) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	var conns []net.Conn
	var accepting, serving sync.WaitGroup
	accepting.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			conns = append(conns, conn)
			serving.Go(func() {
				defer conn.Close()
				serve(conn)
			})
		}
	})
	tb.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		for _, conn := range conns {
			conn.Close()
		}
		serving.Wait()
	})
	return listener.Addr().String()
}

// throughProxy returns a function that forwards a new port to the one given.
func throughProxy(tb testing.TB, t tap) func(target string) string {
	var tapping sync.Mutex
	forward := func(to, from net.Conn, toDialer bool) {
		defer to.Close()
		defer from.Close()
		buf := make([]byte, 64<<10)
		for offset := 0; ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			tapping.Lock()
			chunk, cut := t(buf[:n], offset, toDialer)
			tapping.Unlock()
			if _, err := to.Write(chunk); err != nil || cut {
				return
			}
			offset += n
		}
	}
	return func(target string) string {
		return serveLoopback(tb, func(dialer net.Conn) {
			acceptor, err := net.Dial("tcp", target)
			if err != nil {
				return
			}
			var both sync.WaitGroup
			both.Go(func() { forward(acceptor, dialer, false) })
			forward(dialer, acceptor, true)
			both.Wait()
		})
	}
}

// sayAndListen is a server that writes a greeting and then only reads.
func sayAndListen(greeting string) func(net.Conn) {
	return func(conn net.Conn) {
		if _, err := io.WriteString(conn, greeting); err == nil {
			_, _ = io.Copy(io.Discard, conn)
		}
	}
}
