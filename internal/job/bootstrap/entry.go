package bootstrap

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// MaxSize is the most ranks that a job may have.
const MaxSize = 1 << 20

const (
	maxPayload  = 4 << 10
	maxSettings = 32 << 10 // bytes in all, as encoded
)

// An Entry is what a rank tells the root.
type Entry struct {
	Rank, Size int               // Size is from 1 to 2^20
	Payload    []byte            // for the other ranks; opaque, at most 4 KiB
	Settings   map[string]string // settings on which all ranks must agree; at most 32 KiB

	Network tcpnet.Network // for the rank's own sockets; not sent
}

func (e Entry) check() error {
	settingsLen := 0
	for name, value := range e.Settings {
		settingsLen += 2 + len(name) + 2 + len(value)
	}
	switch {
	case e.Size < 1 || e.Size > MaxSize:
		return fmt.Errorf("size %d is out of range: a job has 1 to %d ranks", e.Size, MaxSize)
	case e.Rank < 0 || e.Rank >= e.Size:
		return fmt.Errorf("rank %d is out of range: a job of size %d has ranks 0 to %d", e.Rank, e.Size, e.Size-1)
	case len(e.Payload) > maxPayload:
		return fmt.Errorf("the rank's address takes %d bytes, and the limit is %d", len(e.Payload), maxPayload)
	case settingsLen > maxSettings:
		return fmt.Errorf("the rank's settings take %d bytes, and the limit is %d", settingsLen, maxSettings)
	}
	return nil
}

// disagreement says why two ranks cannot be in one job, or returns "".
func disagreement(a, b Entry) string {
	if a.Rank > b.Rank {
		a, b = b, a
	}
	if a.Size != b.Size {
		return fmt.Sprintf("ranks disagree on the size of the job: rank %d has %d, and rank %d has %d", a.Rank, a.Size, b.Rank, b.Size)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(a.Settings)), maps.Keys(b.Settings))
	slices.Sort(names)
	for _, name := range names {
		va, inA := a.Settings[name]
		vb, inB := b.Settings[name]
		if va != vb || inA != inB {
			return fmt.Sprintf("ranks disagree on %.200s: rank %d has %s, and rank %d has %s",
				name, a.Rank, quoteSetting(va, inA), b.Rank, quoteSetting(vb, inB))
		}
	}
	return ""
}

func quoteSetting(value string, set bool) string {
	if !set {
		return "no value"
	}
	return fmt.Sprintf("%.1000q", value)
}
