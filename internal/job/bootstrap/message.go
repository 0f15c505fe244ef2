package bootstrap

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

// A kind says what a message holds. Integers are little-endian, and a string is
// its length in two bytes and then its bytes.
type kind uint8

const (
	// From a rank: Rank and Size in four bytes each, Payload as a string, and then
	// to the end of the message each setting's name and value as strings.
	kindEntry kind = 1
	// From the root: the next payloads in order of rank, as strings, to the end of
	// the message. It repeats until the table is whole.
	kindTable kind = 2
	// From a rank, empty: it has the whole table.
	kindConfirm kind = 3
	// From a rank, empty: its context has ended, and it asks which ranks are missing.
	kindGiveUp kind = 4
	// From the root: the two strings of a failure, reason and then awaited, and then a byte 1
	// if the root holds another meeting.
	kindFailure kind = 5

	// From the root or a parent, empty: the job has started.
	kindStart kind = 11
	// From the root or a parent, empty, after kindStart or kindFailure: the other
	// ranks have been sent the same, so this one may hang up and exit.
	kindEnd kind = 15

	// These are for large jobs, whose ranks form a tree.

	// From a rank, before its entry: an offer to be a parent, which is its rank in four bytes
	// and its relay's location. The root's first message to it is then kindMove, kindStay or
	// kindFailure.
	kindOffer kind = 6
	// From the root: a parent to go to. From the rank, empty: it has gone there.
	kindMove kind = 7
	// Empty. From the root: there is no need to move. From a rank: it could not.
	kindStay kind = 8
	// From a rank to its parent: its rank in four bytes. In answer, empty.
	kindAttach kind = 9
	// From a parent, upwards: a rank below it in four bytes, a kind in one, and a string.
	kindReport kind = 10

	// These are for a monitor. Each begins with a number in four bytes.

	// From a rank, and then back: its rank.
	kindRegister kind = 12
	// From the monitor: the round, which counts its questions.
	kindQuestion kind = 13
	// From a rank: the question's round, and the answer.
	kindAnswer kind = 14
	// From a rank: a rank that one of its errors has named.
	kindCause kind = 16
	// From a rank: 0. It has recovered from the failures of the ranks that it has named.
	kindRecovered kind = 17
)

var errMalformed = errors.New("a message is malformed or out of turn")

// A failure is why a job did not start.
type failure struct {
	reason string
	// awaited is set if a rank or the root timed out. It completes the phrase "waiting for",
	// and is what a rank reports if its own time is up too.
	awaited string
	again   bool // see [CanMeetAgain]
}

func (f *failure) Error() string { return "the ranks could not meet: " + f.reason }

func (f *failure) encode() []byte {
	b := appendString(appendString(nil, f.reason), f.awaited)
	if f.again {
		b = append(b, 1)
	}
	return b
}

func decodeFailure(b []byte) (*failure, error) {
	d := decoder{rest: b}
	f := &failure{reason: string(d.bytes()), awaited: string(d.bytes())}
	f.again = len(d.rest) > 0 && d.rest[0] == 1
	return f, d.err
}

func (e Entry) encode() []byte {
	b := binary.LittleEndian.AppendUint32(nil, uint32(e.Rank))
	b = binary.LittleEndian.AppendUint32(b, uint32(e.Size))
	b = appendString(b, e.Payload)
	for _, name := range slices.Sorted(maps.Keys(e.Settings)) {
		b = appendString(appendString(b, name), e.Settings[name])
	}
	return b
}

func decodeEntry(b []byte) (Entry, error) {
	d := decoder{rest: b}
	e := Entry{Rank: int(d.uint32()), Size: int(d.uint32()), Payload: d.bytes(), Settings: map[string]string{}}
	for len(d.rest) > 0 {
		name := string(d.bytes())
		e.Settings[name] = string(d.bytes())
	}
	if d.err != nil {
		return Entry{}, d.err
	}
	return e, e.check()
}

// encodeTable splits the payloads into messages.
func encodeTable(payloads [][]byte) [][]byte {
	var (
		messages [][]byte
		b        []byte
	)
	for _, payload := range payloads {
		if len(b)+2+len(payload) > maxMessage {
			messages, b = append(messages, b), nil
		}
		b = appendString(b, payload)
	}
	return append(messages, b)
}

// decodeTable appends the payloads in one message to those of a table of size.
func decodeTable(payloads [][]byte, b []byte, size int) ([][]byte, error) {
	d := decoder{rest: b}
	for len(d.rest) > 0 {
		payload := d.bytes()
		if d.err != nil || len(payload) > maxPayload || len(payloads) == size {
			return nil, errMalformed
		}
		payloads = append(payloads, payload)
	}
	return payloads, nil
}

func appendString[S string | []byte](b []byte, s S) []byte {
	return append(binary.LittleEndian.AppendUint16(b, uint16(len(s))), s...)
}

// A decoder takes fields off a message. Past the end it sets err and returns
// zero values.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) take(n int) []byte {
	if n > len(d.rest) {
		d.rest, d.err = nil, errMalformed
		return nil
	}
	field := d.rest[:n:n]
	d.rest = d.rest[n:]
	return field
}

func (d *decoder) uint32() uint32 {
	if b := d.take(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

func (d *decoder) bytes() []byte {
	if b := d.take(2); b != nil {
		return d.take(int(binary.LittleEndian.Uint16(b)))
	}
	return nil
}
