package collectives

import (
	"bytes"
	"cmp"
	"reflect"
	"unsafe"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/tl/mem"
)

type locKernels struct{ least, greatest reduce.Kernel }

var locKernelsOf = [...]locKernels{
	reduce.Int8:     newLocKernels(identity[int8]),
	reduce.Int16:    newLocKernels(identity[int16]),
	reduce.Int32:    newLocKernels(identity[int32]),
	reduce.Int64:    newLocKernels(identity[int64]),
	reduce.Uint8:    newLocKernels(identity[uint8]),
	reduce.Uint16:   newLocKernels(identity[uint16]),
	reduce.Uint32:   newLocKernels(identity[uint32]),
	reduce.Uint64:   newLocKernels(identity[uint64]),
	reduce.Float16:  newLocKernels(mem.Float16.Float32),
	reduce.BFloat16: newLocKernels(mem.BFloat16.Float32),
	reduce.Float32:  newLocKernels(identity[float32]),
	reduce.Float64:  newLocKernels(identity[float64]),
}

func identity[T any](v T) T { return v }

// locKernelsFor returns the kernels that keep the least and the greatest of two elements, if
// elem is a struct of a number called Value and an int called Index. In both, NaN beats
// every number, and the lower index wins a tie.
func locKernelsFor(elem reflect.Type) (least, greatest reduce.Kernel, ok bool) {
	if elem.Kind() != reflect.Struct || elem.NumField() != 2 {
		return nil, nil, false
	}
	value, index := elem.Field(0), elem.Field(1)
	t, numeric := reduce.TypeOf(value.Type)
	if !numeric || value.Name != "Value" || index.Name != "Index" || index.Type.Kind() != reflect.Int {
		return nil, nil, false
	}
	return locKernelsOf[t].least, locKernelsOf[t].greatest, true
}

func newLocKernels[T Number, N cmp.Ordered](number func(T) N) locKernels {
	return locKernels{locKernel(number, false), locKernel(number, true)}
}

func locKernel[T Number, N cmp.Ordered](number func(T) N, greatest bool) reduce.Kernel {
	return func(dst, a, b []byte) {
		z, x, y := elements[Loc[T]](dst), elements[Loc[T]](a), elements[Loc[T]](b)
		for i := range z {
			p, q := number(x[i].Value), number(y[i].Value)
			order := cmp.Compare(p, q)        // NaN comes first
			if greatest && p == p && q == q { //nolint:gocritic // false for NaN alone
				order = -order
			}
			if order == 0 {
				order = cmp.Compare(x[i].Index, y[i].Index)
			}
			if order == 0 { // zeros and NaNs may still differ, and the result must not depend on which came first
				order = bytes.Compare(valueBytes(&x[i].Value), valueBytes(&y[i].Value))
			}
			if order <= 0 {
				z[i] = x[i]
			} else {
				z[i] = y[i]
			}
		}
	}
}

func valueBytes[T any](p *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p))
}
