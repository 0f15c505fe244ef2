package heaplink

import (
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// Read and Write are shorthand for a transfer at the same offset in both buffers.

func (l *link) Read(dst mem.Buffer, key []byte, offset, n int) error {
	_, err := l.StartTransfer(tl.Transfer{Access: tl.ReadAccess, Local: dst, Key: key, LocalOffset: offset, RemoteOffset: offset, Len: n}, nil)
	return err
}

func (l *link) Write(src mem.Buffer, key []byte, offset, n int) error {
	_, err := l.StartTransfer(tl.Transfer{Access: tl.WriteAccess, Local: src, Key: key, LocalOffset: offset, RemoteOffset: offset, Len: n}, nil)
	return err
}
