package reduce

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/tl/mem"
)

func TestTypeOfNumbers(t *testing.T) {
	for i, v := range []any{
		int8(0), int16(0), int32(0), int64(0), uint8(0), uint16(0), uint32(0), uint64(0),
		mem.Float16{}, mem.BFloat16{}, float32(0), float64(0),
	} {
		goType := reflect.TypeOf(v)
		typ, ok := TypeOf(goType)
		assert.True(t, ok, goType)
		assert.EqualValues(t, i+1, typ, "the number on the wire of %v", goType)
		assert.Equal(t, strings.ToLower(goType.Name()), typ.String())
		assert.EqualValues(t, goType.Size(), typ.Size(), goType)
		assert.Zero(t, testing.AllocsPerRun(10, func() { TypeOf(goType) }), goType)
	}
}

func TestTypeOfGoesByKind(t *testing.T) {
	type celsius float32
	word := reflect.TypeFor[int]().Bits()
	for v, want := range map[any]string{
		celsius(0):  "float32",
		time.Second: "int64",
		0:           fmt.Sprint("int", word),
		uint(0):     fmt.Sprint("uint", word),
		uintptr(0):  fmt.Sprint("uint", word),
	} {
		typ, _ := TypeOf(reflect.TypeOf(v))
		assert.Equal(t, want, typ.String(), "%T", v)
	}
}

func TestTypeOfRefusesTheRest(t *testing.T) {
	for _, v := range []any{nil, false, 1i, "", [1]int32{}, struct{ Bits uint16 }{}, new(int)} {
		typ, ok := TypeOf(reflect.TypeOf(v))
		assert.False(t, ok, "%T", v)
		assert.Zero(t, typ, "%T", v)
	}
}

func TestNames(t *testing.T) {
	assert.Equal(t, "[Op(0) sum prod min max and or xor Op(8)]", fmt.Sprintf("%v", []Op{0, 1, 2, 3, 4, 5, 6, 7, 8}))
	assert.Equal(t, "[Type(0) Type(13)]", fmt.Sprintf("%v", []Type{0, 13}))
}
