package collectives

import (
	"context"
	"reflect"
	"sync"
)

// AllReduceValue is [AllReduce] of one value. It pairs up with an AllReduce of one element, so
// [Comm.IAllReduce] is its non-blocking form.
func AllReduceValue[T any](ctx context.Context, c *Comm, value T, op Op) (T, error) {
	pool := valuePool[T]()
	buf := pool.Get().(*[1]T)
	defer pool.Put(buf)
	buf[0] = value
	if err := AllReduce(ctx, c, buf[:], buf[:], op); err != nil {
		var zero T
		return zero, err
	}
	return buf[0], nil
}

// valuePools has a pool of *[1]T for each type T. A buffer on the stack would escape, and cost
// each call an allocation.
var valuePools sync.Map

func valuePool[T any]() *sync.Pool {
	pool, ok := valuePools.Load(reflect.TypeFor[T]())
	if !ok {
		pool, _ = valuePools.LoadOrStore(reflect.TypeFor[T](), &sync.Pool{New: func() any { return new([1]T) }})
	}
	return pool.(*sync.Pool)
}
