package route

import (
	"math"
	"slices"
)

const (
	// MinSize is the length of the shortest message that is forwarded.
	MinSize = 1 << 20
	// MaxPiece is the length of the longest piece, and so of a staging buffer.
	MaxPiece = 2 << 20
	minPiece = 256 << 10

	// maxHops bounds the links of a path.
	maxHops = 4
	// A plan with more paths must take at most this share of the time, because each
	// GPU that it adds gives up memory and bandwidth.
	maxTimeRatio = 0.9
)

// A Plan spreads a message over paths that share no NVLink. Each takes the next run of
// its bytes.
type Plan struct {
	Paths []Path
	Piece int // the bytes of one copy
}

// A Path leads from one GPU to another through at least one more.
type Path struct {
	GPUs  []int // from the sender's to the receiver's
	Width int   // the links that it takes on each hop
	Bytes int
}

// Middle returns the GPUs between the ends.
func (p Path) Middle() []int { return p.GPUs[1:p.hops()] }

func (p Path) hops() int { return len(p.GPUs) - 1 }

// Plan plans size bytes between two GPUs, through those that are usable. It reports false
// if they should not be forwarded: they are few, the GPUs have a link or a switch, no
// path joins them, or PCIe would be about as fast.
func (t Topology) Plan(from, to, size int, usable func(gpu int) bool) (best Plan, ok bool) {
	if size < MinSize || from == to || t.Width(from, to) > 0 || t.Switched(from, to) {
		return Plan{}, false
	}
	paths, time := t.disjoint(from, to, usable), t.OverPCIe(from, to, size)
	for n := range paths {
		if p := spread(paths[:n+1], size); float64(p.Time()) <= maxTimeRatio*float64(time) {
			best, time, ok = p, p.Time(), true
		}
	}
	return best, ok
}

// disjoint returns paths that share no link. It takes the shortest that is left, and
// the widest of those, until none is.
func (t Topology) disjoint(from, to int, usable func(int) bool) (paths []Path) {
	spare := make([][]int, len(t))
	for a := range t {
		spare[a] = make([]int, len(t))
		if a == from || a != to && usable(a) {
			for b := range t {
				spare[a][b] = t.Width(a, b)
			}
		}
	}
	for hops := 2; hops <= maxHops; {
		p := widest(spare, append(make([]int, 0, hops+1), from), math.MaxInt, to, hops)
		if p.Width == 0 {
			hops++
			continue
		}
		for i := range hops {
			spare[p.GPUs[i]][p.GPUs[i+1]] -= p.Width
		}
		paths = append(paths, p)
	}
	return paths
}

// widest extends start, which has the given width, by exactly so many hops to a GPU.
// The result has no width if that cannot be done.
func widest(spare [][]int, start []int, width, to, hops int) (best Path) {
	last := start[len(start)-1]
	if hops == 0 {
		if last == to {
			best = Path{GPUs: slices.Clone(start), Width: width}
		}
		return best
	}
	for next, links := range spare[last] {
		links = min(links, width)
		if links > best.Width && !slices.Contains(start, next) {
			if p := widest(spare, append(start, next), links, to, hops-1); p.Width > best.Width {
				best = p
			}
		}
	}
	return best
}

// spread returns the fastest plan for size bytes on these paths, over all sizes of piece.
func spread(paths []Path, size int) Plan {
	best := assignPieces(paths, size, MaxPiece)
	for piece := MaxPiece / 2; piece >= minPiece; piece /= 2 {
		if p := assignPieces(paths, size, piece); p.Time() < best.Time() {
			best = p
		}
	}
	return best
}

// assignPieces divides whole pieces among the paths by width, and gives each remaining piece
// to the path that would finish it first. A path that gets none is left out.
func assignPieces(paths []Path, size, piece int) Plan {
	paths = slices.Clone(paths)
	width := 0
	for _, p := range paths {
		width += p.Width
	}
	// Two rounds are held back, with which short paths can make up for long ones.
	rounds := max(size/piece/width-2, 0)
	for i := range paths {
		paths[i].Bytes = rounds * paths[i].Width * piece
	}
	for left := size - rounds*width*piece; left > 0; left -= piece {
		n, first := min(left, piece), &paths[0]
		for i := range paths {
			if p := &paths[i]; p.time(p.Bytes+n, piece) < first.time(first.Bytes+n, piece) {
				first = p
			}
		}
		first.Bytes += n
	}
	return Plan{Paths: slices.DeleteFunc(paths, func(p Path) bool { return p.Bytes == 0 }), Piece: piece}
}
