package agree

import "math/bits"

// A Set is a set of ranks: bit r%8 of byte r/8 stands for rank r. Its last byte is
// not zero, so equal sets are equal strings.
type Set string

// SetOf returns the set of some ranks.
func SetOf(ranks ...int) Set {
	var b []byte
	for _, r := range ranks {
		b = append(b, make([]byte, max(r/8+1-len(b), 0))...)
		b[r/8] |= 1 << (r % 8)
	}
	return Set(b)
}

// Has reports whether the set holds a rank.
func (s Set) Has(rank int) bool { return rank/8 < len(s) && s[rank/8]&(1<<(rank%8)) != 0 }

// Others returns the ranks below size that the set lacks, in order.
func (s Set) Others(size int) (ranks []int) {
	for r := range size {
		if !s.Has(r) {
			ranks = append(ranks, r)
		}
	}
	return ranks
}

func (s Set) count() (n int) {
	for i := range len(s) {
		n += bits.OnesCount8(s[i])
	}
	return n
}

func (s Set) union(t Set) Set {
	if len(s) < len(t) {
		s, t = t, s
	}
	b := []byte(s)
	for i := range len(t) {
		b[i] |= t[i]
	}
	return Set(b)
}

// valid reports whether s is well formed and holds only ranks below size.
func (s Set) valid(size int) bool {
	last := len(s) - 1
	return last < 0 || s[last] != 0 && 8*last+bits.Len8(s[last]) <= size
}
