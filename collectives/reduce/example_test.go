package reduce_test

import (
	"fmt"
	"log"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/tl/mem"
)

func ExampleFunc() {
	sum, err := reduce.Func[float64](reduce.Sum)
	if err != nil {
		log.Fatal(err)
	}
	totals := []float64{1, 2, 3}
	sum(totals, totals, []float64{10, 20, 30})
	fmt.Println(totals)
	// Output: [11 22 33]
}

// A function like consume can be the Consume of a worker.Receive, which is given each part
// of a message and its offset.
func ExampleFor() {
	greatest := []int32{1, 50, 3, 70}
	dst, _ := mem.Of(greatest).Bytes() // a slice is always contiguous
	kernel := reduce.For(reduce.Max, reduce.Int32)
	consume := func(offset int, part []byte) { kernel(dst[offset:], dst[offset:], part) }

	message, _ := mem.Of([]int32{10, 20, 30, 40}).Bytes()
	consume(8, message[8:])
	consume(0, message[:8])
	fmt.Println(greatest)
	// Output: [10 50 30 70]
}
