package cudatest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoundTrip(t *testing.T) {
	Run(t, Any, func(*Machine) {
		l := NewLibrary(t, 0)
		for _, alloc := range []func(int) uintptr{l.Alloc, l.AllocManaged, l.AllocPool, l.AllocVirtual} {
			address := alloc(5)
			l.Write(address, []byte("hello"))
			l.Set(0, address, 1, 'j')
			assert.Equal(t, "jello", string(l.Read(address, 5)))
		}
	})
}
