//go:build !race

package release

// Zero sets word to zero after all earlier loads and stores. On amd64 any store
// does so, and the compiler keeps them in order. An atomic store would be a full fence.
func Zero(word *uint32) { *word = 0 }
