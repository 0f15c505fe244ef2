package program

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// checkFinal checks what a region held when its Close returned.
func (g *region) checkFinal() error {
	if err := g.checkCounter(binary.LittleEndian.Uint64(g.final), (*record).durable); err != nil {
		return err
	}
	for at := range g.slots {
		for number, s := range g.slots[at] {
			op := Op{At: at, Slot: number}
			if err := s.checkFinal(binary.LittleEndian.Uint64(g.final[signalOffset(op):]), g.final[slotOffset(op):][:slotLen]); err != nil {
				return fmt.Errorf("slot %d of worker %d: %w", number, at, err)
			}
		}
	}
	return nil
}

// checkCounter checks that a value of the counter is made of additions, and has those that are sure.
func (g *region) checkCounter(value uint64, sure func(*record) bool) error {
	for _, a := range g.additions {
		if sure(a) && value&a.access.addend == 0 {
			return fmt.Errorf("the counter lacks %v", a)
		}
		value &^= a.access.addend
	}
	if value != 0 {
		return fmt.Errorf("nobody added %#x to the counter", value)
	}
	return nil
}

func (s *slot) checkFinal(signals uint64, data []byte) error {
	var least, most uint64
	longest := 0
	for _, p := range s.puts {
		longest = max(longest, p.Size)
		if p.Kind == PutSignal {
			most++
			if p.durable() {
				least++
			}
		}
	}
	if signals < least || signals > most {
		return fmt.Errorf("it has had %d signals, not %d to %d", signals, least, most)
	}
	if rest := data[longest:]; bytes.Count(rest, []byte{0}) != len(rest) {
		return fmt.Errorf("it was written past the longest put, of %d bytes", longest)
	}
	if len(s.puts) == 0 {
		return nil
	}
	last := s.puts[len(s.puts)-1]
	arrived := last.durable() || last.Kind == PutSignal && signals == most
	if arrived && !last.access.overlapped && !bytes.HasPrefix(data, payload(last.started, last.Size)) {
		return fmt.Errorf("it lacks the bytes of %v", last)
	}
	return nil
}
