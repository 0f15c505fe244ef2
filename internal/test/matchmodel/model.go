package matchmodel

import (
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/tagmatch"
)

const (
	allBits = ^uint64(0)
	// window is about how many entries a queue searches before it makes an index.
	window = 8
)

// A pattern is a selector, or a message, written out plainly.
type pattern struct {
	tag, mask, source uint64
	anySource         bool
}

func (p pattern) selector() tagmatch.Selector {
	if p.anySource {
		return tagmatch.Masked(p.tag, p.mask)
	}
	return tagmatch.Masked(p.tag, p.mask).From(tagmatch.PeerIDFrom(p.source))
}

func (p pattern) fits(message pattern) bool {
	return p.tag&p.mask == message.tag&p.mask && (p.anySource || p.source == message.source)
}

func drawPattern(t *rapid.T) pattern {
	masks := []uint64{allBits, allBits, allBits, 0x1f, 0x3c, 0x33, 0x0f, 1<<63 | 0x1e, 0x3e, 0x3d, 0x3b, 0x37, 0}
	// One draw, scrambled, because rapid favours small numbers and those would
	// nearly always match within the window.
	r := rapid.Uint64Range(0, 1<<16).Draw(t, "pattern") * 0x9e3779b97f4a7c15 >> 32
	return pattern{tag: r & 0x3f, source: r >> 6 & 3, anySource: r>>8&1 == 0, mask: masks[r>>9%uint64(len(masks))]}
}

// A subject is either queue, holding entries numbered from 0.
type subject struct {
	add        func(e *tagmatch.Entry[int], p pattern)
	take       func(p pattern) (int, bool)
	has        func(pattern) bool
	fits       func(queued, p pattern) bool
	cancel     func(*tagmatch.Entry[int]) bool
	removeFunc func(drop func(id int, is func(pattern) bool) bool) []int
	len        func() int
}

// checkAgainstModel drives q and a slice that is searched from the front.
func checkAgainstModel(t *rapid.T, q subject) {
	var (
		patterns []pattern
		entries  []*tagmatch.Entry[int]
		spare    []*tagmatch.Entry[int] // that have been taken
		model    []int
	)
	take := func(p pattern) {
		i := slices.IndexFunc(model, func(id int) bool { return q.fits(patterns[id], p) })
		require.Equal(t, i >= 0, q.has(p))
		id, ok := q.take(p)
		require.Equal(t, i >= 0, ok)
		if ok {
			require.Equal(t, model[i], id)
			model = slices.Delete(model, i, i+1)
			spare, entries[id] = append(spare, entries[id]), new(tagmatch.Entry[int])
		}
	}
	burst := rapid.IntRange(1, 12*window)
	t.Repeat(map[string]func(*rapid.T){
		"add": func(t *rapid.T) {
			for range burst.Draw(t, "n") + window {
				p := drawPattern(t)
				id := len(patterns)
				e := new(tagmatch.Entry[int])
				if len(spare) > 0 {
					e, spare = spare[0], spare[1:]
				}
				e.Value = id
				q.add(e, p)
				patterns, entries, model = append(patterns, p), append(entries, e), append(model, id)
			}
		},
		"take": func(t *rapid.T) {
			for range burst.Draw(t, "n") {
				take(drawPattern(t))
			}
		},
		"take in one class": func(t *rapid.T) { // long enough for other classes to expire
			p := drawPattern(t)
			for range rapid.SampledFrom([]int{4, 300}).Draw(t, "n") {
				p.tag++
				take(p)
			}
		},
		"cancel": func(t *rapid.T) {
			for range min(len(entries), 4) {
				id := len(entries) - rapid.IntRange(1, len(entries)).Draw(t, "age")
				require.Equal(t, slices.Contains(model, id), q.cancel(entries[id]))
				model = slices.DeleteFunc(model, func(other int) bool { return other == id })
			}
		},
		"remove": func(t *rapid.T) {
			every := rapid.SampledFrom([]int{17, 11, 5, 2, 1}).Draw(t, "every")
			want := slices.DeleteFunc(slices.Clone(model), func(id int) bool { return id%every != 0 })
			model = slices.DeleteFunc(model, func(id int) bool { return id%every == 0 })
			got := q.removeFunc(func(id int, is func(pattern) bool) bool {
				require.True(t, is(patterns[id]))
				return id%every == 0
			})
			require.True(t, slices.Equal(want, got), "removed %v, want %v", got, want)
		},
		"": func(t *rapid.T) { require.Equal(t, len(model), q.len()) },
	})
}

// Posted checks a [tagmatch.Posted] through the operations that t draws.
func Posted(t *rapid.T) {
	var q tagmatch.Posted[int]
	checkAgainstModel(t, subject{
		add:    func(e *tagmatch.Entry[int], p pattern) { q.Add(e, p.selector()) },
		take:   func(p pattern) (int, bool) { return q.Match(tagmatch.PeerIDFrom(p.source), p.tag) },
		has:    func(p pattern) bool { return q.Has(tagmatch.PeerIDFrom(p.source), p.tag) },
		fits:   pattern.fits,
		cancel: q.Cancel,
		len:    q.Len,
		removeFunc: func(drop func(int, func(pattern) bool) bool) []int {
			return q.RemoveFunc(func(sel tagmatch.Selector, id int) bool {
				return drop(id, func(p pattern) bool { return p.selector() == sel })
			})
		},
	})
}

// Unexpected checks a [tagmatch.Unexpected] through the operations that t draws.
func Unexpected(t *rapid.T) {
	var q tagmatch.Unexpected[int]
	checkAgainstModel(t, subject{
		add:    func(e *tagmatch.Entry[int], p pattern) { q.Add(e, tagmatch.PeerIDFrom(p.source), p.tag) },
		take:   func(p pattern) (int, bool) { return q.Claim(p.selector()) },
		has:    func(p pattern) bool { return q.Has(p.selector()) },
		fits:   func(queued, p pattern) bool { return p.fits(queued) },
		cancel: q.Cancel,
		len:    q.Len,
		removeFunc: func(drop func(int, func(pattern) bool) bool) []int {
			return q.RemoveFunc(func(source tagmatch.PeerID, tag uint64, id int) bool {
				return drop(id, func(p pattern) bool { return p.source == source.Uint64() && p.tag == tag })
			})
		},
	})
}
