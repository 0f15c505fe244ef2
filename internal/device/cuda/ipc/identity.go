package ipc

import (
	"crypto/rand"
	"crypto/sha256"
	"os"
	"sync"
)

// An identity says where a link's end is.
type identity struct {
	host    token // this boot of the kernel, which containers share; zero if unknown
	process token
}

var self = sync.OnceValue(func() identity {
	id := identity{process: newToken()}
	if boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		sum := sha256.Sum256(boot)
		id.host = token(sum[:])
	}
	return id
})

func newToken() (t token) {
	_, _ = rand.Read(t[:]) // never fails
	return t
}

// A distance is how far away a peer is.
type distance int

const (
	unknownDistance distance = iota // its hello has not come
	sameProcess
	sameHost
	outOfReach
)

// distanceTo takes an unknown host for this one, and leaves the decision to the driver.
func (id identity) distanceTo(peer identity) distance {
	switch {
	case id.process == peer.process:
		return sameProcess
	case id.host == peer.host || id.host == token{} || peer.host == token{}:
		return sameHost
	}
	return outOfReach
}
