package quic

import (
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/secure"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

// A capped socket stands in for a system that allows only small buffers. The real
// caps belong to the whole machine, so no test can lower them.
type capped struct{ *socket }

func (c capped) SetReadBuffer(int) error  { return c.socket.SetReadBuffer(128 << 10) }
func (c capped) SetWriteBuffer(int) error { return c.socket.SetWriteBuffer(128 << 10) }

// quic-go warns once in a process, hence the role.
func TestCappedBuffersPrintNothing(t *testing.T) {
	output := testenv.NewRole(t, "capped", func(tb testing.TB, _ *testenv.Pipe) {
		if os.Getuid() == 0 { // who may exceed any cap
			require.NoError(tb, syscall.Setuid(65534))
		}
		udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		require.NoError(tb, err)
		transport := &quic.Transport{Conn: capped{&socket{UDPConn: udp}}}
		_, err = transport.Listen(secure.Acceptor(), nil)
		require.NoError(tb, err)
		require.NoError(tb, closeTransport(transport))
	}).Start().Wait()
	assert.NotContains(t, output, "buffer")
}

func TestSilenceIsNoExit(t *testing.T) {
	message := workertest.Pattern(1, 1<<20)
	s := workertest.Pair(t, "quic", func(s *workertest.Side) { s.Expect(1, message) }, worker.WithSetting("TAGWIRE_LIVENESS", "off"))
	time.Sleep(3 * exitProbeInterval)
	s.Send(1, message)
}
