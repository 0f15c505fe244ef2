package script

import (
	"cmp"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A patientMover makes a [tl.Mover] look [tl.OneSided], by waiting for each transfer.
type patientMover struct {
	tl.Mover
	driven *driven
	ended  bool
	result error
}

func (m *patientMover) Transferred(err error) { m.ended, m.result = true, err }

func (m *patientMover) Read(dst mem.Buffer, key []byte, offset, n int) error {
	return m.wait(m.StartRead(dst, key, offset, n, m))
}

func (m *patientMover) Write(src mem.Buffer, key []byte, offset, n int) error {
	return m.wait(m.StartWrite(src, key, offset, n, m))
}

func (m *patientMover) wait(refusal error) error {
	if refusal != nil {
		return refusal
	}
	m.ended, m.result = false, nil
	err := await(func() bool { return m.driven.poll() || m.ended })
	return cmp.Or(err, m.result, m.driven.err)
}
