//go:build !linux

package tcpnet

import (
	"net"
	"os"
)

// namespaceName names this machine by its host name and its hardware addresses;
// neither is unique alone. If they change, local peers merely stop preferring
// loopback.
func namespaceName() ([]byte, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	name := []byte(host)
	for _, ifi := range interfaces {
		name = append(name, ifi.HardwareAddr...)
	}
	return name, nil
}
