package bootstrap

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ranges formats sorted ranks as ranges, such as "3" and "5-9".
func ranges(ranks []int) []string {
	var parts []string
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		part := strconv.Itoa(ranks[0])
		if n > 1 {
			part += "-" + strconv.Itoa(ranks[n-1])
		}
		parts, ranks = append(parts, part), ranks[n:]
	}
	return parts
}

// nameRanks is NameRanks for an error.
func nameRanks(ranks []int) string { return NameRanks(ranks, 64) }

// NameRanks names ranks in a sentence, in at most maxRanges ranges.
func NameRanks(ranks []int, maxRanges int) string {
	ranks = slices.Compact(slices.Sorted(slices.Values(ranks)))
	parts := ranges(ranks)
	switch {
	case len(ranks) == 1:
		return "rank " + parts[0]
	case len(parts) > maxRanges:
		return fmt.Sprintf("ranks %s and others (%d in all)", strings.Join(parts[:maxRanges], ", "), len(ranks))
	}
	return "ranks " + strings.Join(parts, ", ")
}
