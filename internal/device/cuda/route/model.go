package route

import (
	"cmp"
	"time"
)

// The link model. Rates are nominal, in bytes a second one way. The costs of a copy are
// estimates of the right order.
const (
	// LinkRate is that of one NVLink, of generations two to four.
	LinkRate = 25e9
	// CopyLatency is what a copy takes beyond its bytes, until the next hop can begin.
	CopyLatency = 10 * time.Microsecond
	// copyIssue is the time for which queueing a copy occupies the host.
	copyIssue = 5 * time.Microsecond
)

// PCIeRate returns the nominal rate of g's PCIe link. An unknown one counts as sixteen
// lanes of the third generation.
func (g GPU) PCIeRate() float64 {
	generation, lanes := cmp.Or(g.PCIeGeneration, 3), float64(cmp.Or(g.PCIeWidth, 16))
	if generation < 3 {
		return lanes * float64(generation) * 250e6
	}
	return lanes * float64(int(1)<<(generation-3)) * 1e9 * 128 / 130
}

// OverPCIe returns the modelled time of a message that is not forwarded. It is optimistic: the
// pipeline is perfect, and the host's own copies are free.
func (t Topology) OverPCIe(from, to, size int) time.Duration {
	return CopyLatency + transferTime(size, min(t[from].PCIeRate(), t[to].PCIeRate()))
}

// Time returns the modelled time of a message that follows p. It is that of the slowest
// path, unless the host cannot queue copies as fast.
func (p Plan) Time() time.Duration {
	var slowest, issue time.Duration
	for _, path := range p.Paths {
		slowest = max(slowest, path.time(path.Bytes, p.Piece))
		issue += time.Duration(pieces(path.Bytes, p.Piece)*path.hops()) * copyIssue
	}
	return max(slowest, issue)
}

// time models a pipeline: the bytes cross the narrowest hop, and the last piece the others too.
func (p Path) time(bytes, piece int) time.Duration {
	bytes += (p.hops() - 1) * min(piece, bytes)
	return time.Duration(p.hops())*CopyLatency + transferTime(bytes, float64(p.Width)*LinkRate)
}

func transferTime(bytes int, rate float64) time.Duration {
	return time.Duration(float64(bytes) / rate * float64(time.Second))
}

func pieces(bytes, piece int) int { return (bytes + piece - 1) / piece }
