package mem

import (
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"strconv"
)

// ElemID returns a number for the underlying type of b's elements that is the same in
// every program, so that the two ends of a message can compare their types.
//
// It is 0 for bytes. For any other number or a bool it is the [reflect.Kind], with int,
// uint and uintptr counted as the sized type that they are on this machine. For a struct
// or an array it has its top bit set, and is a hash of the lengths, field names and kinds.
func (b Buffer) ElemID() uint64 { return b.descriptor().elemID }

func elemIDOf(t reflect.Type) uint64 {
	switch kind := sizedKind(t); kind {
	case reflect.Uint8:
		return 0
	case reflect.Array, reflect.Struct:
		h := fnv.New64a()
		spell(h, t)
		return h.Sum64() | 1<<63
	default:
		return uint64(kind)
	}
}

// spell writes t with no names of types, as in "{X float64;Tags [2]uint8;}".
func spell(w io.Writer, t reflect.Type) {
	switch kind := sizedKind(t); kind {
	case reflect.Array:
		fmt.Fprintf(w, "[%d]", t.Len())
		spell(w, t.Elem())
	case reflect.Struct:
		fmt.Fprint(w, "{")
		for field := range t.Fields() {
			fmt.Fprint(w, field.Name, " ")
			spell(w, field.Type)
			fmt.Fprint(w, ";")
		}
		fmt.Fprint(w, "}")
	default:
		fmt.Fprint(w, kind)
	}
}

func sizedKind(t reflect.Type) reflect.Kind {
	signed, unsigned := reflect.Int64, reflect.Uint64
	if strconv.IntSize == 32 {
		signed, unsigned = reflect.Int32, reflect.Uint32
	}
	switch kind := t.Kind(); kind {
	case reflect.Int:
		return signed
	case reflect.Uint, reflect.Uintptr:
		return unsigned
	default:
		return kind
	}
}
