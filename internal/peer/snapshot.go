package peer

import (
	"maps"
	"math"
	"slices"
	"sort"
	"strings"
	"unicode"

	"github.com/tagwire/tagwire/tagmatch"
)

// A Snapshot describes a connection. It converts to worker.EndpointSnapshot, which says
// what the fields mean.
type Snapshot struct {
	Peer     tagmatch.PeerID
	State    string
	Error    string
	Lanes    []string
	Rails    []string
	Refusals map[string]string

	EagerLimit, PieceSize         int
	ReadThreshold, WriteThreshold int

	MessagesSent, BytesSent         uint64
	MessagesReceived, BytesReceived uint64
}

// Snapshot describes the connection.
func (c *Conn) Snapshot() Snapshot {
	t := c.traffic
	s := Snapshot{
		Peer: c.peer, State: "open", Lanes: c.Lanes(), Rails: c.Rails(),
		MessagesSent: t.MessagesSent, BytesSent: t.BytesSent, MessagesReceived: t.MessagesReceived, BytesReceived: t.BytesReceived,
	}
	switch {
	case c.ended != nil:
		s.State, s.Error = "ended", c.hub.Disclose(c.ended)
	case c.closing.begun:
		s.State = "closing"
	case c.link == nil:
		s.State = "connecting"
	}
	for _, r := range c.Refusals() {
		if s.Refusals == nil {
			s.Refusals = map[string]string{}
		}
		s.Refusals[r.Lane] = c.hub.Disclose(r.Err)
	}
	if c.lane != "" {
		s.EagerLimit, s.PieceSize = c.policy.EagerLimit(), c.policy.Piece(math.MaxInt)
		s.ReadThreshold, s.WriteThreshold = threshold(c.policy.MayRead), threshold(c.policy.MayWrite)
	}
	return s
}

// threshold returns the least size that is allowed, or 0 if none is.
func threshold(allowed func(size int) bool) int {
	if size := sort.Search(math.MaxInt, allowed); size < math.MaxInt {
		return size
	}
	return 0
}

// Recent returns the connections that have not ended, and then the last n that have.
func (h *Hub) Recent(n int) []*Conn {
	return append(slices.Collect(maps.Values(h.conns)), h.ended[max(len(h.ended)-n, 0):]...)
}

// minToken is a little less than a key takes in base64, and more than a GPU's UUID.
const minToken = 42

// Disclose returns an error's text as a snapshot may show it. The library puts no secret in
// an error, but causes come from users and peers. So it leaves out the worker's secret
// and whatever looks like a marshalled address or ID, and makes the rest one printable line.
func (h *Hub) Disclose(err error) string {
	const hidden = "(hidden)"
	text := err.Error()
	if secret := string(h.config.Secret); secret != "" { // first, while it is whole
		text = strings.ReplaceAll(text, secret, hidden)
	}
	for token := range strings.FieldsFuncSeq(text, outsideBase64) {
		if len(token) >= minToken {
			text = strings.Replace(text, token, hidden, 1)
		}
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

func outsideBase64(r rune) bool {
	return r > unicode.MaxASCII || r != '-' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}
