// Package netlab gives a test several hosts and a network between them, all on
// this machine.
//
//	server := testenv.NewRole(t, "server", serve) // roles first, as always
//	a, b := netlab.NewHost(t, "a"), netlab.NewHost(t, "b")
//	link := netlab.Connect(a, b, "eth0", "10.0.0.1/24", "10.0.0.2/24")
//	link.Limit(100 * netlab.Mbit)
//	child := b.Start(server)
//	link.Cut()
//
// A host is a network, a UTS and a mount namespace. They have no names in the
// file system: only the test's descriptors and roles keep them, so they are
// private to it and vanish however it ends. No route leads out of them, and
// nothing here touches the machine's own interfaces or firewall.
//
// It takes Linux, root, iproute2, nftables and nsenter. Where one is missing,
// [NewHost] skips the test.
package netlab
