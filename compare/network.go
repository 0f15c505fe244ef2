package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// The veth has the same name on both hosts. Its addresses are from the range that
// is reserved for benchmarks, and no route leads anywhere else.
const (
	device = "veth0"
	subnet = "198.18.0.0/24"
)

var addresses = [2]string{"198.18.0.1", "198.18.0.2"}

// A network is two hosts, which are network namespaces joined by a veth. Nothing that
// helps only on loopback counts there.
type network struct{ hosts [2]string }

func newNetwork(ctx context.Context) (*network, error) {
	n := new(network)
	for side := range n.hosts {
		n.hosts[side] = fmt.Sprintf("tagwire-compare-%d-%d", os.Getpid(), side)
	}
	if err := n.connect(ctx); err != nil {
		n.remove()
		return nil, fmt.Errorf("cannot make two network namespaces, which takes root and iproute2: %w", err)
	}
	return n, nil
}

func (n *network) connect(ctx context.Context) error {
	steps := [][]string{
		{"netns", "add", n.hosts[0]},
		{"netns", "add", n.hosts[1]},
		{"-n", n.hosts[0], "link", "add", device, "type", "veth", "peer", "name", device, "netns", n.hosts[1]},
	}
	for side, host := range n.hosts {
		steps = append(steps,
			[]string{"-n", host, "link", "set", "lo", "up"},
			[]string{"-n", host, "address", "add", addresses[side] + "/24", "dev", device},
			[]string{"-n", host, "link", "set", device, "up"},
			// Everyone gets the same congestion control, whatever the machine's default is.
			[]string{"-n", host, "route", "replace", subnet, "dev", device, "congctl", "cubic"})
	}
	for _, step := range steps {
		if _, err := output(ctx, nil, append([]string{"ip"}, step...)...); err != nil {
			return err
		}
	}
	return n.awaitCarrier(ctx)
}

// awaitCarrier waits until the kernel reports both ends as running, since UCX ignores
// an interface before that.
func (n *network) awaitCarrier(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, host := range n.hosts {
		for {
			out, err := output(ctx, nil, "ip", "-n", host, "link", "show", device)
			if err != nil {
				return err
			}
			if strings.Contains(out, "state UP") {
				break
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
	return nil
}

// on returns the command that runs another on one of the hosts.
func (n *network) on(side int, words ...string) []string {
	return slices.Concat([]string{"ip", "netns", "exec", n.hosts[side]}, words)
}

func (n *network) remove() {
	for _, host := range n.hosts {
		_, _ = output(context.Background(), nil, "ip", "netns", "delete", host) // it may not have been made
	}
}
