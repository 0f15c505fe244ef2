package tcpnet

import (
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"
)

// knownRealm caches the realm. A failure is not cached: it may have come from
// a passing shortage of descriptors.
var knownRealm atomic.Uint64

// LocalRealm returns this process's realm, or 0 if it cannot be told.
func LocalRealm() uint64 {
	if realm := knownRealm.Load(); realm != 0 {
		return realm
	}
	name, err := realmName()
	if err != nil {
		return 0
	}
	sum := sha256.Sum256(name)
	realm := max(1, binary.LittleEndian.Uint64(sum[:]))
	knownRealm.Store(realm)
	return realm
}
