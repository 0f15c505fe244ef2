package workertest

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Listeners returns what a process really listens on, as the kernel lists it: "unix", or
// "tcp" or "udp" and then "loopback" or "wide". They are sorted, and none is repeated.
// Every UDP socket counts, since any can receive.
func Listeners(tb testing.TB, pid int) (kinds []string) {
	tb.Helper()
	paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(tb, err)
	own := map[string]bool{}
	for _, path := range paths {
		target, _ := os.Readlink(path) // it may have been closed meanwhile
		own[target] = true
	}
	rows := func(table string, inodeColumn int) (rows [][]string) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table)) // there may be no IPv6
		for line := range strings.Lines(string(text)) {
			if row := strings.Fields(line); own["socket:["+row[inodeColumn]+"]"] {
				rows = append(rows, row)
			}
		}
		return rows
	}

	const listeningTCP, listeningUnix = "0A", "00010000"
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		for _, row := range rows(table, 9) {
			switch protocol := table[:3]; {
			case protocol == "tcp" && row[3] != listeningTCP:
			case parseAddr(tb, row[1]).IsLoopback():
				kinds = append(kinds, protocol+" loopback")
			default:
				kinds = append(kinds, protocol+" wide")
			}
		}
	}
	for _, row := range rows("unix", 6) {
		if row[3] == listeningUnix {
			kinds = append(kinds, "unix")
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// parseAddr reads an address that is written as 32-bit words in this machine's order, and a port.
func parseAddr(tb testing.TB, text string) netip.Addr {
	tb.Helper()
	text, _, _ = strings.Cut(text, ":")
	b, err := hex.DecodeString(text)
	require.NoError(tb, err)
	for word := range slices.Chunk(b, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(b)
	return addr.Unmap()
}
