package rdma

import (
	"encoding/binary"
	"fmt"

	"github.com/tagwire/tagwire/tl"
)

// A packet is what one send carries: a preamble, then any number of frames. The first packet
// of an epoch ends with a trailer, which has the numbers of the sender's new data queue pairs.
const (
	preambleSize    = 8
	trailerSize     = 4 * maxDevices
	frameHeaderSize = 28
	maxBody         = 8 << 10
	maxPacket       = maxBody + cacheLine
	cacheLine       = 64
)

// The flags of a packet.
const (
	lastFlag = 1 << iota
	trailerFlag
)

var le = binary.LittleEndian

// A preamble is the header of a packet, together with the contents of its trailer.
type preamble struct {
	credits int    // for buffers that have been posted since the last packet
	last    bool   // the sender has closed
	epoch   uint32 // how often the sender has replaced its data queue pairs

	hasTrailer bool               // set in the first packet of an epoch
	qpNumbers  [maxDevices]uint32 // the contents of the trailer
}

func (p preamble) put(packet []byte) {
	le.PutUint16(packet, uint16(p.credits))
	packet[2], packet[3] = 0, 0
	if p.last {
		packet[2] |= lastFlag
	}
	if p.hasTrailer {
		packet[2] |= trailerFlag
	}
	le.PutUint32(packet[4:], p.epoch)
}

func (p preamble) appendTrailer(packet []byte) []byte {
	if p.hasTrailer {
		for _, number := range p.qpNumbers {
			packet = le.AppendUint32(packet, number)
		}
	}
	return packet
}

func parsePreamble(packet []byte) (p preamble, frames []byte, err error) {
	if len(packet) < preambleSize {
		return p, nil, protocolError("a packet of %d bytes is too short", len(packet))
	}
	flags := le.Uint16(packet[2:])
	if flags&^(lastFlag|trailerFlag) != 0 {
		return p, nil, protocolError("a packet has the unknown flags %#x", flags)
	}
	p = preamble{credits: int(le.Uint16(packet)), last: flags&lastFlag != 0, hasTrailer: flags&trailerFlag != 0, epoch: le.Uint32(packet[4:])}
	frames = packet[preambleSize:]
	if !p.hasTrailer {
		return p, frames, nil
	}
	end := len(frames) - trailerSize
	if end < 0 {
		return p, nil, protocolError("a packet of %d bytes is too short for its trailer", len(packet))
	}
	for i := range p.qpNumbers {
		p.qpNumbers[i] = le.Uint32(frames[end+4*i:])
	}
	return p, frames[:end], nil
}

// putFrame writes a frame at the start of room, and returns its length.
func putFrame(room []byte, h tl.Header, body []byte) int {
	le.PutUint32(room, uint32(len(body)))
	le.PutUint64(room[4:], h.W0)
	le.PutUint64(room[12:], h.W1)
	le.PutUint64(room[20:], h.W2)
	return frameHeaderSize + copy(room[frameHeaderSize:], body)
}

// cutFrame takes the first of a packet's frames.
func cutFrame(frames []byte) (h tl.Header, body, rest []byte, err error) {
	if len(frames) < frameHeaderSize {
		return h, nil, nil, protocolError("a packet ends %d bytes into a frame's header", len(frames))
	}
	n, rest := le.Uint32(frames), frames[frameHeaderSize:]
	if limit := min(len(rest), maxBody); n > uint32(limit) {
		return h, nil, nil, protocolError("a frame claims a body of %d bytes, where at most %d can be", n, limit)
	}
	return tl.Header{W0: le.Uint64(frames[4:]), W1: le.Uint64(frames[12:]), W2: le.Uint64(frames[20:])}, rest[:n:n], rest[n:], nil
}

func protocolError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", tl.ErrProtocol, fmt.Sprintf(format, args...))
}
