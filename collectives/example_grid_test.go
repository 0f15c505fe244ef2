package collectives_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tagwire/tagwire/collectives"
)

// In a ring of one rank, each end of the halo gets the cell at the other end.
func ExampleGrid_Exchange() {
	ctx := context.Background()
	comms, err := collectives.Local(ctx, 1)
	if err != nil {
		log.Fatal(err)
	}
	ring, err := comms[0].Grid(ctx, []int{0}, []bool{true})
	if err != nil {
		log.Fatal(err)
	}

	cells := []int{0, 1, 2, 3, 0}
	faces, err := collectives.HaloFaces(cells, []int{len(cells)}, 1)
	if err != nil {
		log.Fatal(err)
	}
	if err := ring.Exchange(ctx, faces); err != nil {
		log.Fatal(err)
	}
	fmt.Println(cells, ring.Close(ctx), comms[0].Close(ctx))
	// Output: [3 1 2 3 1] <nil> <nil>
}
