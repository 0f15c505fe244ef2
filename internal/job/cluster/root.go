package cluster

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// rootAdvice completes a sentence that begins "set".
const rootAdvice = "TAGWIRE_ROOT to rank 0's host and a free port, such as node1:7000, or to the path of a file on a disk that all ranks share"

// parseRoot parses TAGWIRE_ROOT.
func parseRoot(text string) (discovery, error) {
	if path, ok := strings.CutPrefix(text, "file://"); ok && path != "" {
		return sharedFile(path), nil
	}
	if strings.ContainsAny(text, `/\`) && !strings.Contains(text, "://") {
		return sharedFile(text), nil
	}
	host, portText, err := net.SplitHostPort(strings.TrimPrefix(strings.TrimSuffix(text, "/"), "tcp://"))
	port, _ := strconv.ParseUint(portText, 10, 32)
	if err != nil || host == "" || port < 1 || port > 65535 {
		return nil, fmt.Errorf("TAGWIRE_ROOT=%.200q: want rank 0's host and port, such as node1:7000 or [fd00::1]:7000, or a path, such as ./job.root", text)
	}
	return address(host, int(port)), nil
}

// address returns the discovery at one host and port.
func address(host string, port int) knownPort { return knownPort{port: port, hosts: []string{host}} }

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
