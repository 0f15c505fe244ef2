// Hashtable counts the products in a multiplication table, with a hash table that all ranks share.
//
//	tagwire run -n 4 ./examples/hashtable
//	go run ./examples/hashtable -side 100
//
// The hash table lies in a window, so no rank runs a server loop or receives a message.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/tagwire/tagwire/collectives"
)

func main() {
	log.SetFlags(0)
	side := flag.Int("side", 200, "the largest factor")
	flag.Parse()
	if *side < 1 || *side > 10_000 {
		log.Fatal("hashtable: -side must be from 1 to 10000")
	}
	ctx := context.Background()
	comm, err := collectives.Init(ctx)
	if err != nil {
		log.Fatal("hashtable: ", err)
	}
	if err := countProducts(ctx, comm, *side); err != nil {
		comm.Abort(err) // tells the other ranks why
		log.Fatal("hashtable: ", err)
	}
	if err := comm.Close(ctx); err != nil {
		log.Fatal("hashtable: ", err)
	}
}

func countProducts(ctx context.Context, comm *collectives.Comm, side int) error {
	t, err := newTable(ctx, comm, side*side/comm.Size()+1)
	if err != nil {
		return err
	}
	for a := 1 + comm.Rank(); a <= side; a += comm.Size() {
		for b := 1; b <= side; b++ {
			if err := t.add(ctx, uint64(a*b)); err != nil {
				return err
			}
		}
	}
	if err := t.Fence(ctx); err != nil { // after this, every rank's additions have taken effect
		return err
	}

	distinct, err := collectives.AllReduceValue(ctx, comm, t.localKeys(), collectives.Sum)
	if err != nil {
		return err
	}
	if comm.Rank() == 0 {
		times, err := t.count(ctx, 360)
		if err != nil {
			return err
		}
		fmt.Printf("%d different products, and 360 occurs %d times\n", distinct, times)
	}
	return t.Close(ctx)
}
