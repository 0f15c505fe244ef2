package rma

import (
	"runtime"

	"github.com/tagwire/tagwire/internal/sys/memcopy"
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A Mapping reaches a region with loads and stores. It needs no lock.
//
// Its methods take accesses that have passed [Bounds.Check]. They report false once either
// side has closed, and may then have done part of a long access.
type Mapping struct {
	Data []byte
	Gate *Gate
	// Local is set if Data is the owner's own memory, and not a second mapping of it. The owner
	// may unmap that once it has closed the region, so it must wait for readers too.
	Local bool
	// Wake tells the owner of a write, if it has asked for that.
	Wake func()

	users users
}

// Close refuses further calls, and waits for those under way. Data and Gate may then be unmapped.
func (m *Mapping) Close() { m.users.close() }

// A step is a part of an access, between enter and leave.
type step struct {
	first bool // see [users.enter]
	// counted is set if the owner's Close waits for the step. Otherwise it is void if the gate closes meanwhile.
	counted bool
}

func (m *Mapping) enter(counted bool) (s step, ok bool) {
	race.Sync()
	s.counted = counted
	s.first, ok = m.users.enter()
	if !ok {
		return s, false
	}
	if counted {
		m.Gate.writers.Add(1)
	}
	if m.Gate.isOpen() {
		return s, true
	}
	m.leave(s)
	return s, false
}

// leave ends a step, and reports whether it is valid.
func (m *Mapping) leave(s step) bool {
	if s.counted {
		m.Gate.writers.Add(-1)
	} else if runtime.GOARCH != "amd64" {
		m.users.others.Add(0) // other processors could read the gate before the data, but not across this
	}
	valid := s.counted || m.Gate.isOpen()
	m.users.leave(s.first)
	return valid
}

// leaveAfterWrite is leave for a step that has written.
func (m *Mapping) leaveAfterWrite(s step) {
	g := m.Gate
	g.writers.Add(-1) // this also makes the write visible before watched is read
	wake := g.watched.Load() != 0 && g.watched.Swap(0) != 0
	m.users.leave(s.first)
	if wake {
		m.Wake()
	}
}

// Put applies u to the bytes at offset, with those of from as operands.
func (m *Mapping) Put(offset int, from mem.Buffer, u Update) bool {
	data, contiguous := from.Bytes()
	for done := 0; ; done += tl.MaxCopy {
		s, ok := m.enter(true)
		if !ok {
			return false
		}
		to := m.Data[offset+done:][:min(from.Len()-done, tl.MaxCopy)]
		switch {
		case u == Write && contiguous:
			copyPart(to, data[done:][:len(to)], len(data))
		case u == Write:
			from.CopyOut(to, done)
		default:
			accumulate(to, from, done, u)
		}
		m.leaveAfterWrite(s)
		if done+len(to) == from.Len() {
			return true
		}
	}
}

// PutSignal writes data at offset, and then adds 1 to the counter at signalOffset.
func (m *Mapping) PutSignal(offset int, data []byte, signalOffset int) bool {
	last := max(len(data)-tl.MaxCopy, 0)
	if last > 0 && !m.Put(offset, mem.Of(data[:last]), Write) {
		return false
	}
	s, ok := m.enter(true)
	if !ok {
		return false
	}
	copyPart(m.Data[offset+last:], data[last:], len(data))
	Increment.Apply(m.Data[signalOffset:], 1, 0)
	m.leaveAfterWrite(s)
	return true
}

// accumulate applies u to the words of to, with the operands that start at offset in from.
func accumulate(to []byte, from mem.Buffer, offset int, u Update) {
	var packed [512]byte
	for done := 0; done < len(to); done += len(packed) {
		operands := packed[:min(len(packed), len(to)-done)]
		from.CopyOut(operands, offset+done)
		u.ApplyAll(to[done:], operands)
	}
}

// Get fills into with the bytes at offset.
func (m *Mapping) Get(offset int, into mem.Buffer) bool {
	room, contiguous := into.Bytes()
	for done := 0; ; done += tl.MaxCopy {
		s, ok := m.enter(m.Local)
		if !ok {
			return false
		}
		from := m.Data[offset+done:][:min(into.Len()-done, tl.MaxCopy)]
		if contiguous {
			copyPart(room[done:], from, len(room))
		} else {
			into.CopyIn(from, done)
		}
		if !m.leave(s) {
			return false
		}
		if done+len(from) == into.Len() {
			return true
		}
	}
}

// Apply is [Update.Apply] for the word at offset.
func (m *Mapping) Apply(offset int, u Update, operand, expected uint64) (old uint64, ok bool) {
	reads := u.Op() == Load
	s, ok := m.enter(!reads || m.Local)
	if !ok {
		return 0, false
	}
	old = u.Apply(m.Data[offset:], operand, expected)
	if reads {
		return old, m.leave(s)
	}
	m.leaveAfterWrite(s)
	return old, true
}

// copyPart copies all of src, which is a part of whole bytes.
func copyPart(dst, src []byte, whole int) {
	if len(src) == 8 { // a number, for which a call costs more than the copy
		*(*[8]byte)(dst) = [8]byte(src)
	} else {
		memcopy.Part(dst, src, whole)
	}
}
