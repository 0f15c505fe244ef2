package program

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/simlane"
)

// A Kind is what an operation does.
type Kind uint8

// The kinds of operation.
const (
	Send        Kind = iota
	SyncSend         // completes only once it has been matched
	Recv             //
	Probe            // waits for a message if one is sure to come
	Settle           // waits for all that is sure to complete
	Advance          // lets Size things happen
	Peek             // a probe that does not wait
	Cancel           // of the pending request that Size picks
	Pause            // outlasts the grace of a cancelled receive, in a simulation
	Close            // of an endpoint
	Abort            //
	Cut              // of the link in a simulation, and otherwise Abort
	CloseWorker      //

	// The rest occur only in the programs of [DecodeMixed].
	Notify
	Call
	Put
	PutSignal
	Get
	FetchAdd
	Accumulate
	Flush
	CloseRemote
	Open
	CloseRegion
)

func (k Kind) String() string {
	return [...]string{
		"send", "sync-send", "recv", "probe", "settle", "advance", "peek", "cancel", "pause", "close", "abort", "cut", "close-worker",
		"notify", "call", "put", "put-signal", "get", "fetch-add", "accumulate", "flush", "close-remote", "open", "close-region",
	}[k]
}

// An Op is one step of a program.
type Op struct {
	Kind      Kind
	At, Peer  int // workers; they differ
	Tag, Mask uint64
	AnySource bool
	Size      int // of the message or the buffer; a send's may grow by a few bytes
	Memory    Memory

	// These are for an active message.
	Handler   uint16
	Conduct   Conduct
	HeaderLen int // at least 8
	ReplyLen  int
	// These are for an access to one of Peer's regions.
	Region, Slot int
}

// Settings are values for the TAGWIRE_* settings of those names. Empty is the default.
type Settings struct{ EagerLimit, Rendezvous, PieceSize, UnexpectedLimit string }

// A Program is a list of operations and the conditions in which they run.
type Program struct {
	Workers  int
	Ops      []Op
	Settings Settings
	Network  simlane.Config
	// Mixed gives the workers handlers and regions.
	Mixed bool
	// FailAt is the number, from 1, of the lane operation that fails in a simulation.
	FailAt int
	// Reconnects lets a simulation's sessions outlive their links, so that a cut excuses no error.
	// Cut then breaks every link.
	Reconnects bool
	// Cuts has the count of lane operations before each one that cuts its link, in a simulation.
	Cuts []int
	// Prepare, if set, is given each endpoint before the first operation.
	Prepare func(*endpoint.Endpoint)
}

const (
	headerLen = 8
	opLen     = 5
	maxOps    = 120
)

// The choices that a byte picks from. Repeats are weights.
var (
	kinds = []Kind{
		Send, Send, Send, Send, Send, Send, Send, SyncSend, SyncSend, Recv, Recv, Recv, Recv, Recv, Recv, Recv, Recv,
		Advance, Advance, Advance, Advance, Advance, Advance, Cancel, Cancel, Cancel, Cancel, Probe, Peek, Settle, Pause, Close,
	}
	endings = []Kind{Close, Close, Close, Abort, Abort, Cut, CloseWorker, Advance}
	tags    = []uint64{0, 0, 0, 1, 1, 2, 1 << 63, 1<<64 - 1}
	masks   = []uint64{1<<64 - 1, 1<<64 - 1, 0, 0, 0, 1, 2, 1 << 63}
	sizes   = []int{0, 1, 8, 8, 31, 100, 511, 1023, 1024, 2000, 4095, 9000, 16 << 10, 20_000, 64 << 10, 270_000}
)

func pick[T any](b byte, from ...T) T { return from[int(b)%len(from)] }

// Decode returns the program that data stands for.
func Decode(data []byte) Program {
	var h [headerLen]byte
	data = data[copy(h[:], data):]
	p := Program{
		Workers: pick(h[0], 2, 2, 3, 4),
		Settings: Settings{
			EagerLimit:      pick(h[1], "", "0", "64", "256k"),
			Rendezvous:      pick(h[1]>>2, "", "pieces", "read", "write"),
			PieceSize:       pick(h[1]>>4, "", "", "1001", "8k"),
			UnexpectedLimit: pick(h[1]>>6, "", "0", "4k", "100k"),
		},
		Network: simlane.Config{
			Seed:    uint64(h[2])<<8 | uint64(h[3]),
			MaxBody: pick(h[4], 1<<10, 8<<10, 64<<10, 256<<10),
			Window:  pick(h[4]>>2, 1, 2, 8, 64),
			Flusher: h[5]&1 != 0, OneSided: h[5]&6 != 0, Flaky: h[5]&8 != 0, Bulk: h[5]&16 != 0,
			Mover: h[5]&6 != 0 && h[5]>>5 < 3, SlowMover: h[5]>>5 == 0,
		},
	}
	if h[6]%4 == 3 {
		p.FailAt = int(h[7])
	}
	for ; len(data) >= opLen && len(p.Ops) < maxOps; data = data[opLen:] {
		op := decodeOp([opLen]byte(data), p.Workers)
		if h[0]&4 != 0 {
			op = op.narrowed()
		}
		// Add some pairs of operations that find many bugs but seldom occur by chance.
		p.Ops = append(p.Ops, op)
		switch {
		case data[4]&4 == 0:
		case op.Kind == Cancel:
			p.Ops = append(p.Ops, Op{Kind: Pause})
		case op.Kind <= SyncSend: // a short message, which must not overtake
			p.Ops = append(p.Ops, Op{Kind: Send, At: op.At, Peer: op.Peer, Tag: op.Tag, Size: 8})
		}
	}
	return p
}

func decodeOp(b [opLen]byte, workers int) Op {
	at := int(b[1]&15) % workers
	op := Op{
		Kind: pick(b[0], kinds...),
		At:   at, Peer: (at + 1 + int(b[1]>>4)%(workers-1)) % workers,
		Tag: pick(b[2], tags...), Mask: pick(b[2]>>3, masks...), AnySource: b[2]>>7 != 0,
		Size:   pick(b[3], sizes...),
		Memory: pick(b[4], Heap, Heap, Strided, Shared),
	}
	switch op.Kind {
	case Close:
		op.Kind = pick(b[0]>>5, endings...)
		op.Size = 0
	case Advance, Cancel:
		op.Size = int(b[3] % 32)
	case Recv, Probe, Peek:
		op.Size = max(op.Size, pick(b[3]>>4, sizes...)) + int(b[4]>>6)
	default:
	}
	return op
}

// narrowed aims op at worker 0, and gives the network less time. A program of such operations
// builds up queues, which a program with scattered traffic seldom does.
func (op Op) narrowed() Op {
	switch op.Kind {
	case Send, SyncSend:
		op.At, op.Peer = max(op.At, 1), 0
	case Recv, Probe, Peek:
		op.At, op.Peer = 0, max(op.Peer, 1)
	case Advance:
		op.Size %= 8
	default:
	}
	return op
}

// Random returns the bytes of a program of n operations.
func Random(seed uint64, n int) []byte {
	r := rand.New(rand.NewPCG(seed, 0))
	data := make([]byte, headerLen+n*opLen)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

// Deterministic returns the part of p whose matches do not depend on timing.
func (p Program) Deterministic() Program {
	all := p.Ops
	p.Ops, p.FailAt = nil, 0
	for _, op := range all {
		if op.Kind <= Advance {
			op.AnySource = op.AnySource && p.Workers == 2
			p.Ops = append(p.Ops, op)
		}
	}
	return p
}

// AcrossCuts returns p for sessions that outlive their links, which are cut after each count of
// lane operations.
func (p Program) AcrossCuts(counts ...int) Program {
	p.Reconnects, p.Cuts, p.Network.Delays = true, counts, true
	p.FailAt = 0 // a revocation that fails ends any session
	return p
}

func (op Op) String() string {
	switch op.Kind {
	case Send, SyncSend:
		return fmt.Sprintf("%v %d to %d, tag %#x, %d bytes, %v", op.Kind, op.At, op.Peer, op.Tag, op.Size, op.Memory)
	case Recv, Probe, Peek:
		source := fmt.Sprint(op.Peer)
		if op.AnySource {
			source = "any"
		}
		return fmt.Sprintf("%v at %d from %s, tag %#x under %#x, %d bytes, %v", op.Kind, op.At, source, op.Tag, op.Mask, op.Size, op.Memory)
	case Close, Abort, Cut:
		return fmt.Sprintf("%v %d to %d", op.Kind, op.At, op.Peer)
	case CloseWorker:
		return fmt.Sprintf("%v %d", op.Kind, op.At)
	case Advance, Cancel:
		return fmt.Sprintf("%v %d", op.Kind, op.Size)
	case Notify, Call:
		return fmt.Sprintf("%v %d to %d, handler %d, which %v, %d+%d bytes, reply of %d, %v",
			op.Kind, op.At, op.Peer, op.Handler, op.Conduct, op.HeaderLen, op.Size, op.ReplyLen, op.Memory)
	case Put, PutSignal, Get:
		return fmt.Sprintf("%v by %d, region %d of %d, slot %d, %d bytes, %v", op.Kind, op.At, op.Region, op.Peer, op.Slot, op.Size, op.Memory)
	case FetchAdd, Accumulate, Flush, CloseRemote, Open, CloseRegion:
		return fmt.Sprintf("%v by %d, region %d of %d", op.Kind, op.At, op.Region, op.Peer)
	default:
		return op.Kind.String()
	}
}

func (p Program) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d workers, %+v, %+v, failing at %d, cuts %v", p.Workers, p.Settings, p.Network, p.FailAt, p.Cuts)
	for _, op := range p.Ops {
		fmt.Fprintf(&b, "\n\t%v", op)
	}
	return b.String()
}
