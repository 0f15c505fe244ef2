package tagnet

import "github.com/tagwire/tagwire/worker"

// Every message is in the scope scopeID. A connection is numbered by its dialer. Each side
// sends on three channels, and a tag says which connection, side and channel a message
// belongs to:
//
//	bits 63-48  zero
//	bits 47-46  the channel
//	bit  45     set if the sender is the dialer
//	bits 44-32  for data, the count of earlier messages
//	bits 31-0   the number
//
// When an endpoint ends, a long message can be lost while later short ones stay
// receivable. The count keeps a reader from passing over such a gap, and has room
// for more messages than a window holds.
//
// When either side closes, both end their data and their signals, and each takes
// in the other's up to that end. So no message is left in a worker.
const (
	scopeID = worker.MaxScope

	// A control message is for the Host, which always has a receive posted for one. It is the
	// version, and then a controlOpen followed by a service, or a controlClose.
	controlChannel = 0 << 46
	// Data is up to maxChunk bytes of the stream. An empty message is the last.
	dataChannel = 1 << 46
	// A signal is for the side that is dialing or writing.
	signalChannel = 2 << 46
	channelMask   = 1<<64 - 1<<46

	fromDialer = 1 << 45
	countMask  = (1<<13 - 1) << 32
)

// A sequence counts the messages of one direction's data.
type sequence uint64

// channel returns the data channel with the count in its place.
func (s sequence) channel() uint64 { return dataChannel | uint64(s)<<32&countMask }

const (
	version = 1

	controlOpen  = 'o'
	controlClose = 'c'

	maxService = 255
)

// The signals, as messages. The first four answer a controlOpen.
var (
	signalAccepted   = []byte{'a'}
	signalNoListener = []byte{'n'}
	signalBacklog    = []byte{'b'}
	signalVersion    = []byte{'v', version} // and nothing follows it
	signalCredit     = []byte{'+'}          // the reader has taken a quantum
	signalEnd        = []byte{'.'}
)

const (
	// window bounds the cost of the chunks that are written and not yet read.
	window   = 1 << 20
	quantum  = window / 4
	maxChunk = 256 << 10
	// overhead is added to a chunk's length to give its cost, which bounds the
	// number of short ones.
	overhead = 256
)
