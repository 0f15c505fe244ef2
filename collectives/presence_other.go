//go:build !linux

package collectives

import "errors"

// A presence needs Linux's abstract sockets, so here it is always nil.
type presence struct{}

func newPresence([]byte) *presence { return nil }

func (*presence) find([]byte) error { return errors.ErrUnsupported }
func (*presence) warn([]byte)       {}
func (*presence) warned() bool      { return false }
func (*presence) close()            {}
