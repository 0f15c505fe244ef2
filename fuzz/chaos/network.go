package main

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/test/netns"
)

// Each host has a link to each of the switch's bridges.
const bridges = 2

// meetingAddress is the switch's own, on the first bridge.
var meetingAddress = netip.AddrFrom4([4]byte{10, 0, 0, 254})

// A network is a round's hosts and the switch between them. Each is a network namespace with no
// route to this machine's interfaces.
type network struct {
	fabric netns.Set
	hosts  []netns.Set
	cuts   sync.WaitGroup
	over   chan struct{}
}

// checkNetwork returns the reason why this process cannot make networks, if there is one.
func checkNetwork() error {
	_, err := exec.LookPath("nsenter")
	if err == nil {
		var n *network
		n, err = newNetwork(1)
		if err == nil {
			n.close()
			return nil
		}
	}
	return fmt.Errorf("network namespaces need Linux, root, iproute2 and nsenter: %w", err)
}

func newNetwork(hosts int) (*network, error) {
	n := &network{over: make(chan struct{})}
	if err := n.build(hosts); err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *network) build(hosts int) (err error) {
	n.fabric, err = netns.New("switch")
	if err != nil {
		return err
	}
	var onSwitch []string
	for link := range bridges {
		onSwitch = append(onSwitch, fmt.Sprintf("link add bridge%d up type bridge mcast_snooping 0", link))
	}
	onSwitch = append(onSwitch, fmt.Sprintf("address add %v/24 dev bridge0", meetingAddress))
	for host := range hosts {
		spaces, err := netns.New(fmt.Sprint("host", host))
		if err != nil {
			return err
		}
		n.hosts = append(n.hosts, spaces)
		onHost := []string{"link set lo up"}
		for link := range bridges {
			onHost = append(onHost,
				fmt.Sprintf("link add eth%d up type veth peer name %s netns %s", link, port(host, link), n.fabric.NetPath()),
				fmt.Sprintf("address add 10.%d.0.%d/24 dev eth%[1]d", link, host+1))
			onSwitch = append(onSwitch, plug(host, link))
		}
		if err := ip(spaces, onHost...); err != nil {
			return err
		}
	}
	if err := ip(n.fabric, onSwitch...); err != nil {
		return err
	}
	// Asking about a link makes the kernel notice its carrier now, and not within a second.
	for _, spaces := range n.hosts {
		if err := ip(spaces, "link show eth0", "link show eth1"); err != nil {
			return err
		}
	}
	return nil
}

func port(host, link int) string { return fmt.Sprintf("host%dlink%d", host, link) }

// plug returns the commands that connect a link to its bridge.
func plug(host, link int) string {
	return fmt.Sprintf("link set %s master bridge%d up\nlink show %[1]s\nlink show bridge%[2]d", port(host, link), link)
}

func ip(spaces netns.Set, commands ...string) error {
	_, err := spaces.Run(strings.Join(commands, "\n")+"\n", "ip", "-batch", "-")
	return err
}

// newRoot starts a meeting point on the switch, or on loopback if n is nil.
func (n *network) newRoot(ctx context.Context) (root *bootstrap.Root, err error) {
	if n == nil {
		return bootstrap.NewRoot(ctx, "127.0.0.1:0", handshake.RandomKey(), nil)
	}
	err = n.fabric.Do(func() error {
		root, err = bootstrap.NewRoot(ctx, meetingAddress.String()+":0", handshake.RandomKey(), nil)
		return err
	})
	return root, err
}

// cut carries out a strike on a host's links, in the background. It closes done once they are down.
func (n *network) cut(host int, s strike, done io.Closer, fail func(error)) {
	where := n.hosts[host]
	if s.Silent {
		where = n.fabric
	}
	var down, up []string
	for _, link := range s.Links {
		if s.Silent {
			down, up = append(down, "link set "+port(host, link)+" nomaster"), append(up, plug(host, link))
		} else {
			down, up = append(down, fmt.Sprintf("link set eth%d down", link)), append(up, fmt.Sprintf("link set eth%d up", link))
		}
	}
	n.cuts.Go(func() {
		err := ip(where, down...)
		done.Close()
		if err == nil && s.Harm != partition {
			select {
			case <-time.After(s.Length):
				err = ip(where, up...)
			case <-n.over:
			}
		}
		if err != nil {
			fail(err)
		}
	})
}

func (n *network) close() {
	close(n.over)
	n.cuts.Wait()
	n.fabric.Close()
	for _, spaces := range n.hosts {
		spaces.Close()
	}
}
