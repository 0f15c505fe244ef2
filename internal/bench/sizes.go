package bench

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tagwire/tagwire/internal/settings"
)

// digitGroup matches what can only be meant as part of a number, as in "1,024".
var digitGroup = regexp.MustCompile(`\d,0\d\d`)

// ParseSizes reads a list such as "0,100,4k..1M". A range stands for the powers
// of two in it, and for 0 if it begins there.
func ParseSizes(list string) ([]int, error) {
	if digitGroup.MatchString(list) {
		return nil, fmt.Errorf("bad sizes %q: commas separate sizes, so write 1024 or 1_024, not 1,024", list)
	}
	var sizes []int
	for item := range strings.SplitSeq(list, ",") {
		more, err := parseItem(item)
		if err != nil {
			return nil, fmt.Errorf("bad size %q: %w, or a range such as 8..1M", strings.TrimSpace(item), err)
		}
		sizes = append(sizes, more...)
	}
	return sizes, nil
}

func parseItem(item string) ([]int, error) {
	first, last, isRange := strings.Cut(item, "..")
	low, err := settings.ParseSize(first)
	if err != nil || !isRange {
		return []int{low}, err
	}
	high, err := settings.ParseSize(strings.TrimPrefix(last, ".")) // "8...1M" does not end at .1M
	if err != nil {
		return nil, err
	}
	var sizes []int
	if low == 0 {
		sizes = append(sizes, 0)
	}
	for size := 1; size > 0 && size <= high; size <<= 1 {
		if size >= low {
			sizes = append(sizes, size)
		}
	}
	if len(sizes) == 0 {
		return nil, errors.New("no power of two lies in it: want single sizes")
	}
	return sizes, nil
}
