package tcpnet

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"sync"
)

// HostID returns a number that is the same for the processes in one network namespace of one
// machine, and different elsewhere. The namespace ID is not enough for that: it may be unknown, and
// clones of a running machine have the same one.
func HostID() uint64 { return hostID() }

var hostID = sync.OnceValue(func() uint64 {
	namespaceID := LocalNamespaceID()
	// Hosts that talk to each other have different addresses. The best address is the least
	// likely to change.
	facts := fmt.Appendln(nil, namespaceID, choose(interfaceAddrs(), true)[0])
	if namespaceID == 0 {
		name, _ := os.Hostname() // the address must do if there is none
		facts = append(facts, name...)
	}
	sum := sha256.Sum256(facts)
	return binary.LittleEndian.Uint64(sum[:])
})
