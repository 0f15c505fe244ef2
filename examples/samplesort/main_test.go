package main

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/examples/internal/exampletest"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// serial sorts all the records in one piece, and returns their checksum.
func serial(total int) (checksum uint64) {
	records := make([]record, total)
	for id := range records {
		records[id] = newRecord(id)
	}
	slices.SortFunc(records, compare)
	for place, r := range records {
		checksum += uint64(place) * r.id
	}
	return checksum
}

func TestAgreesWithASerialSort(t *testing.T) {
	samplesort := exampletest.Build(t)
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		t.Setenv("TAGWIRE_LANES", lane)
		for _, c := range []struct{ ranks, total int }{{1, 100}, {2, 0}, {3, 50_000}, {5, 3}, {8, 20_001}} {
			out := samplesort.Launch(t, c.ranks, "-records", strconv.Itoa(c.total))
			var checksum uint64
			var largest int
			_, err := fmt.Sscanf(out, "sorted with checksum %d; the largest share is %d records\n", &checksum, &largest)
			require.NoError(t, err, out)
			assert.Equal(t, serial(c.total), checksum, "%+v", c)
			assert.LessOrEqual(t, largest, c.total/c.ranks*5/4+3, "%+v", c)
		}
	})
}
