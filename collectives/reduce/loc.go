package reduce

import (
	"bytes"
	"cmp"
	"reflect"
	"unsafe"

	"github.com/tagwire/tagwire/tl/mem"
)

// A loc has the layout of collectives.Loc.
type loc[T any] struct {
	value T
	index int
}

type locKernels struct{ least, greatest Kernel }

var locKernelsOf = [typeLimit]locKernels{
	Int8:     newLocKernels(same[int8]),
	Int16:    newLocKernels(same[int16]),
	Int32:    newLocKernels(same[int32]),
	Int64:    newLocKernels(same[int64]),
	Uint8:    newLocKernels(same[uint8]),
	Uint16:   newLocKernels(same[uint16]),
	Uint32:   newLocKernels(same[uint32]),
	Uint64:   newLocKernels(same[uint64]),
	Float16:  newLocKernels(mem.Float16.Float32),
	BFloat16: newLocKernels(mem.BFloat16.Float32),
	Float32:  newLocKernels(same[float32]),
	Float64:  newLocKernels(same[float64]),
}

func same[T any](v T) T { return v }

// ForLoc returns the kernels that keep the least and the greatest of two elements, if
// elem is a struct of a number called Value and an int called Index. In both, NaN beats
// every number, and the lower index wins a tie.
func ForLoc(elem reflect.Type) (least, greatest Kernel, ok bool) {
	if elem.Kind() != reflect.Struct || elem.NumField() != 2 {
		return nil, nil, false
	}
	value, index := elem.Field(0), elem.Field(1)
	t, numeric := TypeOf(value.Type)
	if !numeric || value.Name != "Value" || index.Name != "Index" || index.Type.Kind() != reflect.Int {
		return nil, nil, false
	}
	return locKernelsOf[t].least, locKernelsOf[t].greatest, true
}

func newLocKernels[T any, N cmp.Ordered](number func(T) N) locKernels {
	return locKernels{locKernel(number, false), locKernel(number, true)}
}

func locKernel[T any, N cmp.Ordered](number func(T) N, greatest bool) Kernel {
	return func(dst, a, b []byte) {
		z, x, y := operands[loc[T]](dst, a, b)
		for i := range z {
			p, q := number(x[i].value), number(y[i].value)
			order := cmp.Compare(p, q)        // NaN comes first
			if greatest && p == p && q == q { //nolint:gocritic // false for NaN alone
				order = -order
			}
			if order == 0 {
				order = cmp.Compare(x[i].index, y[i].index)
			}
			if order == 0 { // zeros and NaNs may still differ, and the result must not depend on which came first
				order = bytes.Compare(bytesOf(&x[i].value), bytesOf(&y[i].value))
			}
			if order <= 0 {
				z[i] = x[i]
			} else {
				z[i] = y[i]
			}
		}
	}
}

func bytesOf[T any](p *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }
