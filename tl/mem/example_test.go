package mem_test

import (
	"fmt"
	"log"

	"github.com/tagwire/tagwire/tl/mem"
)

// A column of a matrix is sent or received where it lies.
func ExampleStrided() {
	const rows, columns = 3, 4
	matrix := []byte("abcd" + "efgh" + "ijkl")
	column := mem.Strided(matrix[1:], rows, 1, columns)

	packed := make([]byte, column.Len())
	column.CopyOut(packed, 0)
	fmt.Printf("%s\n", packed)
	// Output: bfj
}

// A header and a body go as one message, without being copied together first.
func ExampleConcat() {
	header, body := []uint32{7}, make([]float64, 10)
	message := mem.Concat(mem.Of(header), mem.Of(body))
	fmt.Println(message.Len(), "bytes")
	// Output: 84 bytes
}

// The operation that is given a bad buffer fails with this error.
func ExampleBuffer_Err() {
	fmt.Println(mem.Strided(make([]int32, 8), 2, 3, 2).Err())
	// Output: mem: Strided with count 2, block 3 and stride 2 over 8 elements: the blocks overlap
}

func ExampleAlloc() {
	gradients, err := mem.Alloc[float32](1 << 20)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(mem.Of(gradients).Len(), "bytes")
	fmt.Println(mem.Free(gradients))
	// Output:
	// 4194304 bytes
	// <nil>
}

func ExampleEncodeBFloat16() {
	halves := make([]mem.BFloat16, 2)
	mem.EncodeBFloat16(halves, []float32{1.5, 3.14159})
	fmt.Println(halves)
	// Output: [1.5 3.140625]
}
