package bootstrap

import (
	"errors"
	"fmt"
	"strings"
)

// blockLen is what each rank gives to an all-gather: blockVersion in a
// byte, its entry as a string, and zeros. An empty entry is followed by a string
// that says why the rank cannot join.
const (
	blockLen     = 2048
	blockVersion = 1
)

// Gather returns the payloads of all ranks, with no root: it has allGather fill dst
// with each rank's src, in order. Ranks that disagree all get the same error.
func Gather(e Entry, allGather func(dst, src []byte) error) ([][]byte, error) {
	err := e.check()
	src := appendString([]byte{blockVersion}, e.encode())
	if err == nil && len(src) > blockLen {
		err = fmt.Errorf("the rank's address and settings take %d bytes, and the limit is %d", len(src), blockLen)
	}
	if err != nil {
		Decline(e.Size, err, allGather)
		return nil, err
	}
	dst, err := exchangeBlocks(e.Size, src, allGather)
	if err != nil {
		return nil, fmt.Errorf("the all-gather failed: %w", err)
	}

	var first Entry
	payloads := make([][]byte, e.Size)
	for rank := range payloads {
		theirs, err := decodeBlock(dst[rank*blockLen:][:blockLen])
		switch {
		case err != nil:
			return nil, fmt.Errorf("the all-gather gave nothing usable for rank %d: %w", rank, err)
		case theirs.Rank != rank:
			return nil, fmt.Errorf("the all-gather put rank %d in the place of rank %d: give each process the rank that it has there", theirs.Rank, rank)
		case rank == 0:
			first = theirs
		}
		if reason := disagreement(first, theirs); reason != "" {
			return nil, &failure{reason: reason}
		}
		payloads[rank] = theirs.Payload
	}
	return payloads, nil
}

// Decline replaces [Gather] for a rank that cannot join. It takes part in the all-gather,
// which would otherwise never finish, and sends the reason to the other ranks.
func Decline(size int, why error, allGather func(dst, src []byte) error) {
	if size >= 1 && size <= MaxSize {
		text := why.Error()
		block := appendString(appendString([]byte{blockVersion}, ""), text[:min(len(text), blockLen/2)])
		_, _ = exchangeBlocks(size, block, allGather) // why is the error that matters
	}
}

func exchangeBlocks(size int, own []byte, allGather func(dst, src []byte) error) ([]byte, error) {
	src, dst := make([]byte, blockLen), make([]byte, size*blockLen)
	copy(src, own)
	return dst, allGather(dst, src)
}

func decodeBlock(block []byte) (Entry, error) {
	switch version := block[0]; version {
	case blockVersion:
		d := decoder{rest: block[1:]}
		if entry := d.bytes(); len(entry) > 0 || d.err != nil {
			return decodeEntry(entry)
		}
		return Entry{}, fmt.Errorf("it cannot join: %s", strings.ToValidUTF8(string(d.bytes()), "?"))
	case 0:
		return Entry{}, errors.New("its place was not filled")
	default:
		return Entry{}, fmt.Errorf("it has format version %d, and this build reads version %d", version, blockVersion)
	}
}
