package agree

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMessageForm(t *testing.T) {
	const size = 10
	const form = "\x02" + "\x02\x00\x00\x00" + "\x02\x00\x00\x00" + "\x01\x00\x00\x00" + "\x07\x01\x00\x00\x00\x00\x00\x00" + "\x03\x02" + "\x02" + "\x01"
	m := Message{Report, SetOf(0, 1, 9), SetOf(1), Proposal{2, Value{SetOf(0), 0x107}}}
	assert.Equal(t, form, string(m.Marshal()))
	parsed, ok := Parse([]byte(form), size)
	assert.True(t, ok)
	assert.Equal(t, m, parsed)

	for name, bad := range map[string]string{
		"short":             form[:messageFixed-1],
		"no step":           "\x00" + form[1:],
		"unknown step":      "\x06" + form[1:],
		"ballot":            form[:1] + "\x0b" + form[2:],
		"view past the end": form[:5] + "\x05" + form[6:],
		"dead past the end": form[:9] + "\x03" + form[10:],
		"rank past size":    form[:22] + "\x04" + form[23:],
		"dead but not gone": form[:23] + "\x04" + form[24:],
		"padded set":        form + "\x00",
	} {
		_, ok := Parse([]byte(bad), size)
		assert.False(t, ok, name)
	}
}

func FuzzParse(f *testing.F) {
	const ranks = 20
	f.Add(Message{Step: Report, View: SetOf(0, 9)}.Marshal())
	f.Fuzz(func(t *testing.T, input []byte) {
		if m, ok := Parse(input, ranks); ok {
			assert.Equal(t, input, m.Marshal())
			assert.LessOrEqual(t, len(input), MaxLen(ranks))
		}
	})
}
