package quic

import (
	"context"
	"encoding/binary"

	"github.com/quic-go/quic-go"
)

// maxQueuedRetries is less than the length of quic-go's queue of Retry packets, which is 8.
const maxQueuedRetries = 6

// A retryLimit is a semaphore that counts the Retry packets that quic-go has yet to send.
//
// A Retry asks a dialer to show that it receives at its address. quic-go reads dialers' packets
// faster than it sends Retries, and drops a packet whose Retry does not fit in its queue. Dialers
// that began together also resend together, at doubling intervals, so without the limit only a
// few would be answered each time and the rest would time out.
type retryLimit chan struct{}

// reserve waits for room in the queue, or for ctx to end.
func (r retryLimit) reserve(ctx context.Context) {
	select {
	case r <- struct{}{}:
	case <-ctx.Done():
	}
}

// noteSent frees a place in the queue if packet is a Retry.
func (r retryLimit) noteSent(packet []byte) {
	if isRetry(packet) {
		select {
		case <-r:
		default:
		}
	}
}

// isRetry reads the header form, the packet type and the version (RFC 9000, section 17.2.5).
func isRetry(packet []byte) bool {
	const longHeaderOfType3 = 0xb0
	return len(packet) > 4 && packet[0]&longHeaderOfType3 == longHeaderOfType3 &&
		quic.Version(binary.BigEndian.Uint32(packet[1:])) == quic.Version1
}
