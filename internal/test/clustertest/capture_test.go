//go:build linux && !race

package clustertest

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// assertPrivate runs a job of four ranks on both hosts, with no settings, and checks that the link
// shows neither its data nor its key. Then it checks that the data does show without encryption.
func (l *lab) assertPrivate(t *testing.T, commands ...[]string) {
	for _, encrypted := range []bool{true, false} {
		seed := rand.Text()
		var job [][]string
		for _, args := range commands {
			job = append(job, append(slices.Clone(args), "-seed", seed))
		}
		if !encrypted {
			l = l.with("TAGWIRE_ENCRYPT=off")
		}
		stop := l.capture(t)
		assert.Equal(t, onTwo, l.runOnEach(t, job...))
		packets := stop()

		data := sha256.Sum256([]byte(seed))
		assert.Equal(t, !encrypted, bytes.Contains(packets, data[:]), "whether the link shows the data; encrypted: %v", encrypted)
		key, err := os.ReadFile(filepath.Join(l.config, "tagwire", "key"))
		require.NoError(t, err)
		assert.False(t, bytes.Contains(packets, bytes.TrimSpace(key)), "the link shows the key")
	}
}

// capture records what crosses the link between the lab's hosts, in both directions, until stop is called.
func (l *lab) capture(t *testing.T) (stop func() []byte) {
	var socket int
	l.hosts[0].Do(func() error {
		link, err := net.InterfaceByName("eth0")
		if err != nil {
			return err
		}
		socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
		return errors.Join(
			unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 64<<20), // the kernel holds it all until stop
			unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: all, Ifindex: link.Index}))
	})
	return func() (packets []byte) {
		defer func() { assert.NoError(t, unix.Close(socket)) }()
		stats, err := unix.GetsockoptTpacketStats(socket, unix.SOL_PACKET, unix.PACKET_STATISTICS)
		require.NoError(t, err)
		require.Zero(t, stats.Drops, "the capture has missed packets")
		packet := make([]byte, 1<<17)
		for range stats.Packets {
			n, err := unix.Read(socket, packet)
			require.NoError(t, err)
			packets = append(packets, packet[:n]...)
		}
		return packets
	}
}
