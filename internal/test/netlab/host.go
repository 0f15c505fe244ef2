package netlab

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/netns"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// A Host is a machine with nothing but loopback until it is connected. Its
// methods fail the test on any error, and are for the test's goroutine.
type Host struct {
	tb     testing.TB
	spaces netns.Set
}

// NewHost makes a host with the given host name, which need not be unique.
func NewHost(tb testing.TB, name string) *Host {
	tb.Helper()
	for _, tool := range []string{"ip", "tc", "nft", "nsenter"} {
		if _, err := exec.LookPath(tool); err != nil {
			testenv.Skip(tb, "test hosts need iproute2, nftables and util-linux: %v", err)
		}
	}
	spaces, err := netns.New(name)
	if err != nil {
		testenv.Skip(tb, "test hosts need Linux and the right to make namespaces: %v", err)
	}
	tb.Cleanup(spaces.Close)
	h := &Host{tb: tb, spaces: spaces}
	// Otherwise an IPv6 address is unusable for its first second.
	h.Sysctl("net/ipv6/conf/default/accept_dad", "0")
	h.IP("link set lo up")
	return h
}

// Start plays a role in a new process on the host. See [testenv.Role.Start].
func (h *Host) Start(role *testenv.Role, env ...string) *testenv.Process {
	h.tb.Helper()
	return role.StartWith(func(cmd *exec.Cmd) {
		cmd.Env = append(cmd.Env, env...)
		h.Enter(cmd)
	})
}

// Enter changes a command that has not started so that it runs on the host.
func (h *Host) Enter(cmd *exec.Cmd) {
	h.tb.Helper()
	require.NoError(h.tb, h.spaces.Enter(cmd))
}

// Do calls f on a thread that is on the host. Sockets that f opens stay there,
// wherever they are used. Goroutines that it starts are not on the host, so
// anything that has its own, as a worker does, needs Start.
func (h *Host) Do(f func() error) {
	h.tb.Helper()
	require.NoError(h.tb, h.spaces.Do(f))
}

// Run runs a program on the host with the given input, and returns its output.
func (h *Host) Run(input, program string, args ...string) string {
	h.tb.Helper()
	output, err := h.spaces.Run(input, program, args...)
	require.NoError(h.tb, err)
	return output
}

// IP runs commands of ip(8), such as "route add default via 10.0.0.1".
func (h *Host) IP(commands ...string) {
	h.tb.Helper()
	h.Run(strings.Join(commands, "\n")+"\n", "ip", "-batch", "-")
}

// Nft runs a script of nft(8).
func (h *Host) Nft(script string) {
	h.tb.Helper()
	h.Run(script+"\n", "nft", "-f", "-")
}

// Firewall replaces the host's rules for arriving packets, such as
// "meta l4proto udp drop". What no rule drops is let in, as is all of loopback.
func (h *Host) Firewall(rules ...string) {
	h.tb.Helper()
	h.filter("firewall", "input", append([]string{"iif lo accept"}, rules...)...)
}

// filter replaces a table with one that has the given rules at a hook.
func (h *Host) filter(table, hook string, rules ...string) {
	h.tb.Helper()
	h.Nft(fmt.Sprintf("table inet %[1]s\ndelete table inet %[1]s\n"+
		"table inet %[1]s { chain rules { type filter hook %[2]s priority 0\n%[3]s\n}\n}", table, hook, strings.Join(rules, "\n")))
}

// Sysctl sets a network parameter of the host, such as "net/ipv4/ip_forward".
func (h *Host) Sysctl(name, value string) {
	h.tb.Helper()
	require.True(h.tb, strings.HasPrefix(name, "net/"), "%s would change the whole machine", name)
	h.Do(func() error { return os.WriteFile("/proc/sys/"+name, []byte(value), 0) })
}

// Replace gives an existing file, such as /etc/hosts, other contents on this host.
func (h *Host) Replace(path, contents string) {
	h.tb.Helper()
	require.NoError(h.tb, h.spaces.Replace(path, contents))
}
