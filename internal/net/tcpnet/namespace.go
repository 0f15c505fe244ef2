package tcpnet

import (
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"
)

// knownNamespaceID caches the namespace ID. A failure is not cached: it may have come from
// a passing shortage of descriptors.
var knownNamespaceID atomic.Uint64

// LocalNamespaceID returns this process's namespace ID, or 0 if it cannot be told.
func LocalNamespaceID() uint64 {
	if namespaceID := knownNamespaceID.Load(); namespaceID != 0 {
		return namespaceID
	}
	name, err := namespaceName()
	if err != nil {
		return 0
	}
	sum := sha256.Sum256(name)
	namespaceID := max(1, binary.LittleEndian.Uint64(sum[:]))
	knownNamespaceID.Store(namespaceID)
	return namespaceID
}
