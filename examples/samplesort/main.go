// Samplesort sorts records that are spread over the ranks.
//
//	tagwire run -n 4 ./examples/samplesort
//	go run ./examples/samplesort -records 1000000
//
// The ranks pool a sample of their records and cut it into equal ranges, one for
// each rank. Every record then goes to the rank whose range it is in. Records are
// structs, and travel as they are: any type without pointers will do.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"

	"github.com/tagwire/tagwire/collectives"
)

const samplesEach = 64

type record struct {
	score float32
	id    uint64
}

// compare breaks ties, so that equal scores can be shared out between ranks.
func compare(a, b record) int { return cmp.Or(cmp.Compare(a.score, b.score), cmp.Compare(a.id, b.id)) }

// newRecord makes up a record. Low scores are the most common.
func newRecord(id int) record {
	return record{score: float32(rand.New(rand.NewPCG(1, uint64(id))).ExpFloat64()), id: uint64(id)}
}

func main() {
	log.SetFlags(0)
	total := flag.Int("records", 100_000, "the number of records in all")
	flag.Parse()
	if *total < 0 {
		log.Fatal("samplesort: -records must be 0 or more")
	}
	if err := run(context.Background(), *total); err != nil {
		log.Fatal("samplesort: ", err)
	}
}

func run(ctx context.Context, total int) error {
	comm, err := collectives.Init(ctx)
	if err != nil {
		return err
	}
	if err := sortAndReport(ctx, comm, total); err != nil {
		comm.Abort(err) // tells the other ranks why
		return err
	}
	return comm.Close(ctx)
}

func sortAndReport(ctx context.Context, comm *collectives.Comm, total int) error {
	var records []record
	for id := comm.Rank(); id < total; id += comm.Size() {
		records = append(records, newRecord(id))
	}
	records, err := sampleSort(ctx, comm, records)
	if err != nil {
		return err
	}

	// A running total of the counts says where this rank's records end in the whole.
	end := []int{len(records)}
	if err := collectives.Scan(ctx, comm, end, end, collectives.Sum); err != nil {
		return err
	}
	var mine uint64
	for i, r := range records {
		mine += uint64(end[0]-len(records)+i) * r.id
	}
	checksum, counts := make([]uint64, 1), make([]int, comm.Size())
	if err := collectives.Reduce(ctx, comm, checksum, []uint64{mine}, collectives.Sum, 0); err != nil {
		return err
	}
	if err := collectives.Gather(ctx, comm, counts, []int{len(records)}, 0); err != nil {
		return err
	}
	if comm.Rank() == 0 {
		fmt.Printf("sorted with checksum %d; the largest share is %d records\n", checksum[0], slices.Max(counts))
	}
	return nil
}

// sampleSort returns this rank's part of all the ranks' records, in order. Lower
// ranks get lower records.
func sampleSort(ctx context.Context, comm *collectives.Comm, records []record) ([]record, error) {
	slices.SortFunc(records, compare)

	// A rank with no records offers zeros, which can only make the shares uneven.
	sample, pool := make([]record, samplesEach), make([]record, samplesEach*comm.Size())
	if len(records) > 0 {
		for i := range sample {
			sample[i] = records[i*len(records)/samplesEach]
		}
	}
	if err := collectives.AllGather(ctx, comm, pool, sample); err != nil {
		return nil, err
	}
	slices.SortFunc(pool, compare)

	sendCounts, rest := make([]int, comm.Size()), records
	for rank := range comm.Size() - 1 {
		sendCounts[rank], _ = slices.BinarySearchFunc(rest, pool[(rank+1)*samplesEach], compare)
		rest = rest[sendCounts[rank]:]
	}
	sendCounts[comm.Size()-1] = len(rest)

	// First the counts, so that each rank can make room; then the records.
	recvCounts := make([]int, comm.Size())
	if err := collectives.AllToAll(ctx, comm, recvCounts, sendCounts); err != nil {
		return nil, err
	}
	var room int
	for _, count := range recvCounts {
		room += count
	}
	share := make([]record, room)
	if err := collectives.AllToAllV(ctx, comm, share, recvCounts, records, sendCounts); err != nil {
		return nil, err
	}
	slices.SortFunc(share, compare)
	return share, nil
}
