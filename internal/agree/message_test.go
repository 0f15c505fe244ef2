package agree

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMessageForm(t *testing.T) {
	const size, form = 10, "\x02\x01" + "\x02\x00\x00\x00" + "\x07\x01\x00\x00" + "\x02\x00\x00\x00" + "\x01\x02" + "\x01"
	m := Message{Report, true, SetOf(0, 9), Proposal{2, Value{SetOf(0), 0x107}}}
	assert.Equal(t, form, string(m.Marshal()))
	parsed, ok := Parse([]byte(form), size)
	assert.True(t, ok)
	assert.Equal(t, m, parsed)

	for name, bad := range map[string]string{
		"short":             form[:messageFixed-1],
		"no step":           "\x00" + form[1:],
		"unknown step":      "\x06" + form[1:],
		"doubt":             "\x02\x02" + form[2:],
		"ballot":            form[:2] + "\x0b" + form[3:],
		"view past the end": form[:10] + "\x04" + form[11:],
		"rank past size":    form[:15] + "\x04" + form[16:],
		"padded set":        form + "\x00",
	} {
		_, ok := Parse([]byte(bad), size)
		assert.False(t, ok, name)
	}
}
