package reduce

import (
	"math/bits"
	"reflect"
	"strconv"

	"github.com/tagwire/tagwire/tl/mem"
)

// A Type is a kind of element that can be reduced. The zero Type is none.
type Type uint8

// The numbers of the types go on the wire, in four bits.
const (
	Int8 Type = iota + 1
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64

	typeLimit
)

var types = [typeLimit]struct {
	name string
	size int
}{
	Int8:     {"int8", 1},
	Int16:    {"int16", 2},
	Int32:    {"int32", 4},
	Int64:    {"int64", 8},
	Uint8:    {"uint8", 1},
	Uint16:   {"uint16", 2},
	Uint32:   {"uint32", 4},
	Uint64:   {"uint64", 8},
	Float16:  {"float16", 2},
	BFloat16: {"bfloat16", 2},
	Float32:  {"float32", 4},
	Float64:  {"float64", 8},
}

// wideWord is 1 where an int has 64 bits, and else 0. Each 64-bit Type follows its 32-bit one.
const wideWord = bits.UintSize / 64

var typeOfKind = [...]Type{
	reflect.Int:     Int32 + wideWord,
	reflect.Int8:    Int8,
	reflect.Int16:   Int16,
	reflect.Int32:   Int32,
	reflect.Int64:   Int64,
	reflect.Uint:    Uint32 + wideWord,
	reflect.Uint8:   Uint8,
	reflect.Uint16:  Uint16,
	reflect.Uint32:  Uint32,
	reflect.Uint64:  Uint64,
	reflect.Uintptr: Uint32 + wideWord,
	reflect.Float32: Float32,
	reflect.Float64: Float64,
}

// TypeOf returns the Type that has the arithmetic of t, and whether there is one.
func TypeOf(t reflect.Type) (Type, bool) {
	if t == nil {
		return 0, false
	}
	if kind := t.Kind(); int(kind) < len(typeOfKind) {
		return typeOfKind[kind], typeOfKind[kind] != 0
	}
	switch t {
	case reflect.TypeFor[mem.Float16]():
		return Float16, true
	case reflect.TypeFor[mem.BFloat16]():
		return BFloat16, true
	}
	return 0, false
}

// String returns the name of t, or its number if it has none.
func (t Type) String() string {
	if t == 0 || t >= typeLimit {
		return "Type(" + strconv.Itoa(int(t)) + ")"
	}
	return types[t].name
}

// Size returns the number of bytes in an element, or 0 if t is unknown.
func (t Type) Size() int {
	if t >= typeLimit {
		return 0
	}
	return types[t].size
}
