package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
)

// serveVariable makes this program the server of a goPair instead of the driver.
const serveVariable = "COMPARE_SERVE"

// A goPair is a test between this process and a child. Both are left to Go's
// scheduler and the kernel's, as most programs are.
type goPair struct {
	transport, network, test string
	size                     int
}

func (l *testbed) goContenders(c testCase) []contender {
	all := []contender{l.tagwire("tagwire-shm", c, "shm"), l.tagwire("tagwire-tcp", c, "tcp")}
	for _, transport := range []string{"conn", "grpc"} {
		for _, network := range []string{"unix", "tcp"} {
			all = append(all, contender{transport + "-" + network, func(ctx context.Context, size int) (float64, error) {
				return goPair{transport, network, c.Test, size}.measure(ctx)
			}})
		}
	}
	return all
}

func (p goPair) measure(ctx context.Context) (value float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	server := command(ctx, []string{fmt.Sprintf("%s=%s %s %s %d", serveVariable, p.transport, p.network, p.test, p.size)}, self)
	var printed bytes.Buffer
	server.Stderr = &printed
	stdout, err := server.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := server.Start(); err != nil {
		return 0, err
	}
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if err == nil {
		err = goTransports[p.transport].dial(ctx, p.network, strings.TrimSpace(address), func(l link) (err error) {
			value, err = drive(l, p.test, p.size)
			return err
		})
	}
	if err != nil {
		cancel()
	}
	if failed := server.Wait(); failed != nil {
		err = errors.Join(err, fmt.Errorf("the server: %w: %s", failed, bytes.TrimSpace(printed.Bytes())))
	}
	return value, err
}

// serve prints the address that it listens on, and answers one client.
func serve(job string) error {
	var p goPair
	if _, err := fmt.Sscan(job, &p.transport, &p.network, &p.test, &p.size); err != nil {
		return fmt.Errorf("%s=%q: %w", serveVariable, job, err)
	}
	c, ok := goTransports[p.transport]
	if !ok {
		return fmt.Errorf("%q is not a transport: want conn or grpc", p.transport)
	}
	address := "127.0.0.1:0"
	if p.network == "unix" {
		folder, err := os.MkdirTemp("", "compare")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder) //nolint:errcheck // it holds only the socket
		address = folder + "/socket"
	}
	listener, err := net.Listen(p.network, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	fmt.Println(listener.Addr())
	return c.accept(listener, func(l link) error { return answer(l, p.test, p.size) })
}
