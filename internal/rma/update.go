package rma

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"sync/atomic"
	"unsafe"
)

// An Op says how a word and an operand give the word's new value.
type Op uint8

// The operators. Those up to Load have the values of their namesakes in package endpoint.
const (
	Replace Op = iota
	Add
	Mul
	Min
	Max
	And
	Or
	Xor
	Load
	CompareAndSwap
	// NoOp stands for a number that is not an operator.
	NoOp
)

var opNames = [...]string{"Replace", "Add", "Mul", "Min", "Max", "And", "Or", "Xor", "Load", "CompareAndSwap"}

func (op Op) String() string {
	if op >= NoOp {
		return "(unknown)"
	}
	return opNames[op]
}

// A Type is that of the words which are updated. The odd ones have 32 bits.
type Type uint8

// The types.
const (
	Bytes Type = iota // not words at all, and so copied without atomicity
	Uint32
	Uint64
	Int32
	Int64
	Float32
	Float64
)

var typeNames = [...]string{"bytes", "uint32", "uint64", "int32", "int64", "float32", "float64"}

func (t Type) String() string {
	if t > Float64 {
		return fmt.Sprintf("type %d", uint8(t))
	}
	return typeNames[t]
}

// TypeOf returns the type of the words that hold values of a kind, or Bytes if there is none.
func TypeOf(kind reflect.Kind) Type {
	const wide = strconv.IntSize / 64
	switch kind {
	case reflect.Uint32:
		return Uint32
	case reflect.Uint64:
		return Uint64
	case reflect.Uint:
		return Uint32 + wide
	case reflect.Int32:
		return Int32
	case reflect.Int64:
		return Int64
	case reflect.Int:
		return Int32 + wide
	case reflect.Float32:
		return Float32
	case reflect.Float64:
		return Float64
	default:
		return Bytes
	}
}

// An Update is an operator in the low four bits and a type in the high four. It travels in frames.
type Update uint8

// The updates that copy bytes, and the one that bumps a signal's counter.
const (
	Write     = Update(Replace)
	Read      = Update(Load)
	Increment = Update(Add) | Update(Uint64)<<4
)

// UpdateOf joins an operator and a type.
func UpdateOf(op Op, t Type) Update { return Update(op) | Update(t)<<4 }

// Op returns the operator.
func (u Update) Op() Op { return Op(u & 15) }

// Type returns the type.
func (u Update) Type() Type { return Type(u >> 4) }

// Size returns the length of a word in bytes.
func (u Update) Size() int { return int(sizes[u>>4]) }

var sizes = [16]uint8{1, 4, 8, 4, 8, 4, 8, 1, 1, 1, 1, 1, 1, 1, 1, 1}

// definedOps has a bit for each operator that is defined for a type.
var definedOps = [16]uint16{
	Bytes:  1<<Replace | 1<<Load,
	Uint32: integerOps, Uint64: integerOps, Int32: integerOps, Int64: integerOps,
	Float32: floatOps, Float64: floatOps,
}

const (
	integerOps = 1<<NoOp - 1
	floatOps   = integerOps &^ (1<<And | 1<<Or | 1<<Xor)
)

func (u Update) valid() bool { return definedOps[u>>4]>>u.Op()&1 != 0 }

// Apply updates the word at the start of b atomically, and returns its old value. Only
// CompareAndSwap uses expected. The word must have passed [Bounds.Check].
func (u Update) Apply(b []byte, operand, expected uint64) uint64 {
	word := unsafe.Pointer(&b[:u.Size()][0])
	if u.Size() == 4 {
		return uint64(u.apply32((*atomic.Uint32)(word), uint32(operand), uint32(expected)))
	}
	return u.apply64((*atomic.Uint64)(word), operand, expected)
}

// ApplyAll applies each word of operands to the word at the same offset in b.
func (u Update) ApplyAll(b, operands []byte) {
	for i := 0; i < len(operands); i += u.Size() {
		if u.Size() == 4 {
			u.Apply(b[i:], uint64(le.Uint32(operands[i:])), 0)
		} else {
			u.Apply(b[i:], le.Uint64(operands[i:]), 0)
		}
	}
}

func (u Update) apply32(word *atomic.Uint32, operand, expected uint32) uint32 {
	if u.Op() == Add && u.Type() != Float32 {
		return word.Add(operand) - operand
	}
	for {
		old := word.Load()
		updated := uint32(u.result(uint64(old), uint64(operand), uint64(expected)))
		if updated == old || word.CompareAndSwap(old, updated) {
			return old
		}
	}
}

func (u Update) apply64(word *atomic.Uint64, operand, expected uint64) uint64 {
	if u.Op() == Add && u.Type() != Float64 {
		return word.Add(operand) - operand
	}
	for {
		old := word.Load()
		updated := u.result(old, operand, expected)
		if updated == old || word.CompareAndSwap(old, updated) {
			return old
		}
	}
}

// result returns the bits of a word's new value.
func (u Update) result(old, operand, expected uint64) uint64 {
	switch op := u.Op(); {
	case op == Load, op == CompareAndSwap && old != expected:
		return old
	case op == Replace, op == CompareAndSwap:
		return operand
	case op == And:
		return old & operand
	case op == Or:
		return old | operand
	case op == Xor:
		return old ^ operand
	}
	switch op := u.Op(); u.Type() {
	case Int32:
		return uint64(arithmetic(op, int32(old), int32(operand)))
	case Int64:
		return uint64(arithmetic(op, int64(old), int64(operand)))
	case Float32:
		return uint64(math.Float32bits(arithmetic(op, math.Float32frombits(uint32(old)), math.Float32frombits(uint32(operand)))))
	case Float64:
		return math.Float64bits(arithmetic(op, math.Float64frombits(old), math.Float64frombits(operand)))
	default:
		return arithmetic(op, old, operand)
	}
}

func arithmetic[T int32 | int64 | uint64 | float32 | float64](op Op, a, b T) T {
	switch op {
	case Add:
		return a + b
	case Mul:
		return a * b
	case Min:
		return min(a, b)
	default:
		return max(a, b)
	}
}
