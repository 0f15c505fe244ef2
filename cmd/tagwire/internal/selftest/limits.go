package selftest

import (
	"fmt"
	"math"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/internal/sys/rdmadev"
)

const (
	// fewDescriptors is the old default limit, which a job of some hundred ranks can reach.
	fewDescriptors = 1024
	// ampleLocked is enough locked memory for the longest messages of most programs.
	ampleLocked = 1 << 30
	// quicBuffer is what quic-go asks for in each direction.
	quicBuffer = 7 << 20
)

func descriptors() Result {
	limit := tcpnet.DescriptorLimit()
	r := Result{Name: "descriptors", Status: OK, Detail: fmt.Sprintf("a process may have %d open", limit)}
	if limit <= fewDescriptors {
		r.Status, r.Fix = Warning, fixDescriptors
		r.Detail = fmt.Sprintf("a process may have only %d open, and each peer takes one or more", limit)
	}
	return r
}

func lockedMemory(needed bool) Result {
	r := Result{Name: "locked-memory", Status: OK}
	limit := rdmadev.LockLimit()
	size := settings.FormatSize(int(min(limit, math.MaxInt)))
	switch err := rdmadev.CheckLockLimit(); {
	case !needed:
		r.Status, r.Detail = Skipped, "only rdma needs it"
	case err != nil:
		r.Status, r.Detail, r.Fix = Failed, "the limit of "+size+" is too low for rdma to start", fixLockedMemory
	case limit < ampleLocked:
		r.Status, r.Detail, r.Fix = Warning, "rdma copies messages that do not fit in the limit of "+size, fixLockedMemory
	case limit == rdmadev.Unlimited:
		r.Detail = "there is no limit"
	default:
		r.Detail = "the limit is " + size
	}
	return r
}

func udpBuffers(needed bool) Result {
	r := Result{Name: "udp-buffers", Status: Skipped, Detail: "only quic needs them"}
	if !needed {
		return r
	}
	receive, send, err := grantedBuffers(quicBuffer)
	if err != nil {
		r.Detail = "cannot measure them: " + err.Error()
		return r
	}
	r.Status, r.Detail = OK, "quic gets the "+settings.FormatSize(quicBuffer)+" that it asks for"
	if min(receive, send) < quicBuffer {
		r.Status, r.Fix = Warning, fmt.Sprintf("As root, on the host: sysctl -w net.core.rmem_max=%d net.core.wmem_max=%[1]d", quicBuffer)
		r.Detail = fmt.Sprintf("quic asks for %s, and gets %s to receive and %s to send, which can slow long messages",
			settings.FormatSize(quicBuffer), settings.FormatSize(receive), settings.FormatSize(send))
	}
	return r
}
