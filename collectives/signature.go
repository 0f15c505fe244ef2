package collectives

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/internal/schedule"
)

// A signature is all that ranks must agree on in a collective. Every message of
// the collective carries it. What a receiver must know before it gives any of the data to
// an operator is in the immediate data, which has, from its top down,
//
//	1 bit   set if the call is on device memory
//	5       operator, plus 1
//	24      type
//	34      count, or its low bits; a hash of the counts for AllGatherV and ReduceScatterV; 0 for the other variable forms and Exchange;
//	        the window's number for the Barrier of a Fence
//
// The rest is in the part of the tag that is not matched:
//
//	6 bits  kind
//	6       algorithm
//	20      root
//
// For numbers and bools the type is 4 bits of basicType under 19 of a hash of a user's
// operator's name. For other elements it has its top bit set, then 7 bits of size
// and 16 of a hash of the type's name and fields, XORed with that of a user's operator's name.
type signature struct {
	tag       uint32
	immediate uint64
}

const (
	algorithmShift = 20
	kindShift      = algorithmShift + 6

	typeShift = 34
	opShift   = typeShift + 24
	countMask = 1<<typeShift - 1
	deviceBit = 1 << 63

	otherType   = 1 << 23
	maxTypeSize = 1<<7 - 1
)

func newSignature(a *args, algorithm schedule.Algorithm) signature {
	s := signature{
		tag:       uint32(a.kind)<<kindShift | uint32(algorithm)<<algorithmShift | uint32(a.root),
		immediate: uint64(a.op.code+1)<<opShift | a.signatureCount&countMask,
	}
	if a.kind != schedule.Barrier {
		s.immediate |= typeCode(a.elemType, a.elemID, a.op) << typeShift
	}
	if a.onDevice {
		s.immediate |= deviceBit
	}
	return s
}

// A basicType is a reduce.Type, or one of otherBasicKinds, numbered on from there.
type basicType uint8

const firstOtherBasic = basicType(reduce.Float64) + 1

var otherBasicKinds = []reflect.Kind{reflect.Complex64, reflect.Complex128, reflect.Bool}

// basicTypeOf returns 0 for a struct or an array.
func basicTypeOf(elem reflect.Type) basicType {
	if i := slices.Index(otherBasicKinds, elem.Kind()); i >= 0 {
		return firstOtherBasic + basicType(i)
	}
	t, _ := reduce.TypeOf(elem)
	return basicType(t)
}

func (t basicType) String() string {
	if t >= firstOtherBasic {
		return otherBasicKinds[t-firstOtherBasic].String()
	}
	return reduce.Type(t).String()
}

func typeCode(elem reflect.Type, layout uint64, op Op) uint64 {
	t := basicTypeOf(elem)
	switch {
	case t == 0:
		names := hash(elem.String()) ^ layout
		if op.user != nil {
			names ^= op.user.hash
		}
		return otherType | uint64(min(elem.Size(), maxTypeSize))<<16 | names&0xffff
	case op.user != nil:
		return op.user.hash<<4&(otherType-1) | uint64(t)
	}
	return uint64(t)
}

func (s signature) kind() schedule.Kind { return schedule.Kind(s.tag >> kindShift) }

func (s signature) algorithm() schedule.Algorithm {
	return schedule.Algorithm(s.tag >> algorithmShift & 0x3f)
}

// String gives the call, as in "Reduce(count 8, float32, sum, root 1)".
func (s signature) String() string {
	kind := s.kind()
	var parts []string
	switch kind {
	case schedule.Barrier:
		if window := s.immediate & countMask; window != 0 {
			return fmt.Sprintf("Fence(window %d)", window)
		}
		return kind.String()
	case schedule.AllGatherV, schedule.ReduceScatterV:
		parts = append(parts, fmt.Sprintf("counts that hash to %x", s.immediate&countMask))
	case schedule.AllToAllV, schedule.GatherV, schedule.ScatterV, schedule.Exchange:
	default:
		parts = append(parts, fmt.Sprint("count ", s.immediate&countMask))
	}

	code := s.immediate >> typeShift & (1<<24 - 1)
	if name, ok := compositeName(kind, code); ok {
		return name
	}
	parts = append(parts, describeOperands(code, opCode(s.immediate>>opShift&0x1f-1)))
	if hasRoot(kind) {
		parts = append(parts, fmt.Sprint("root ", s.tag&(maxSize-1)))
	}
	if s.immediate&deviceBit != 0 {
		parts = append(parts, "on device memory")
	}
	return fmt.Sprintf("%v(%s)", kind, strings.Join(parts, ", "))
}

// describeOperands gives the type and the operator, if any, of a signature.
func describeOperands(code uint64, op opCode) string {
	users := op == opUserCommutative || op == opUserOrdered
	size, elem := code>>16&maxTypeSize, basicType(code&0xf).String()
	switch {
	case code&otherType != 0 && users:
		return fmt.Sprintf("a %d-byte type and %v whose names hash to %04x", size, op, code&0xffff)
	case code&otherType != 0:
		elem = fmt.Sprintf("a %d-byte type whose name and fields hash to %04x", size, code&0xffff)
	case users:
		return fmt.Sprintf("%s, %v whose name hashes to %05x", elem, op, code>>4)
	}
	if op == 0 {
		return elem
	}
	return elem + ", " + op.String()
}

// mismatch returns the error for a message from a rank that is in a different call.
func (k *call) mismatch(peer int, theirs signature) error {
	own, other := k.signature.String(), theirs.String()
	if own == other {
		own, other = fmt.Sprint(own, " by ", k.signature.algorithm()), fmt.Sprint(other, " by ", theirs.algorithm())
	}
	return fmt.Errorf("%w: rank %d called %s, and rank %d called %s", ErrMismatch, k.comm.rank, own, peer, other)
}
