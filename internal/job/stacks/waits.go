package stacks

import (
	"slices"
	"strings"
)

// Operation returns the address of the request.Op that the goroutine waits for. It returns 0 if
// the goroutine waits for none, or for several.
func (g Goroutine) Operation() uintptr { return g.Receiver("internal/request.(*Op).Await") }

// WaitsForList reports whether the goroutine waits for several requests: for all of them if all
// is set, and otherwise for any. Its stack does not say which requests those are.
func (g Goroutine) WaitsForList(all bool) bool {
	return g.In("internal/request.List.await") && g.In("internal/request.List.WaitAll") == all
}

// maxLocations bounds the alternatives that Locate names.
const maxLocations = 3

// Locate returns the location of the goroutines that fit, or "" if none does. If their locations
// differ, it joins them with "or".
func Locate(all []Goroutine, fits func(Goroutine) bool) string {
	var locations []string
	for _, g := range all {
		if g.Location != "" && fits(g) {
			locations = append(locations, g.Location)
		}
	}
	slices.Sort(locations)
	locations = slices.Compact(locations)
	if len(locations) > maxLocations {
		locations = append(locations[:maxLocations], "elsewhere")
	}
	return strings.Join(locations, " or ")
}
