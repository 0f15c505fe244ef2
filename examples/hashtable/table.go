package main

import (
	"context"
	"errors"

	"github.com/tagwire/tagwire/collectives"
)

// A table counts keys, which must not be 0. Its slots are spread evenly over the ranks. A slot is
// two words: a key, or 0 while the slot is free, and then that key's count.
type table struct {
	*collectives.Window[uint64]
	slotsEach, slots int
}

var errFull = errors.New("the table is full")

// newTable is a collective.
func newTable(ctx context.Context, comm *collectives.Comm, slotsEach int) (table, error) {
	w, err := collectives.NewWindow[uint64](ctx, comm, 2*slotsEach)
	return table{w, slotsEach, slotsEach * comm.Size()}, err
}

// probe returns where the ith slot to try for a key lies.
func (t table) probe(key uint64, i int) (rank, offset int) {
	slot := int((key*0x9e3779b97f4a7c15>>32 + uint64(i)) % uint64(t.slots))
	return slot / t.slotsEach, slot % t.slotsEach * 2
}

// add counts a key once more. Any rank may do so at any time, and the slot's owner takes no part.
func (t table) add(ctx context.Context, key uint64) error {
	for i := range t.slots {
		rank, offset := t.probe(key, i)
		found, err := collectives.CompareAndSwap(ctx, t.Window, rank, offset, 0, key) // claims a free slot
		if err != nil {
			return err
		}
		if found == 0 || found == key {
			return t.Accumulate(ctx, rank, offset+1, collectives.Sum, []uint64{1})
		}
	}
	return errFull
}

// count returns how often a key has been added. A fence must come between that and this.
func (t table) count(ctx context.Context, key uint64) (uint64, error) {
	slot := make([]uint64, 2)
	for i := range t.slots {
		rank, offset := t.probe(key, i)
		if err := t.Get(ctx, rank, offset, slot); err != nil {
			return 0, err
		}
		if slot[0] == 0 || slot[0] == key {
			return slot[1], nil
		}
	}
	return 0, nil
}

// localKeys returns how many keys this rank holds. It too must follow a fence.
func (t table) localKeys() (n int) {
	for offset := 0; offset < len(t.Local()); offset += 2 {
		if t.Local()[offset] != 0 {
			n++
		}
	}
	return n
}
