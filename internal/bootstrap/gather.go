package bootstrap

import (
	"errors"
	"fmt"
)

// blockLen is what each rank gives to an all-gather: the channel's version in a
// byte, its entry as a string, and zeros.
const blockLen = 2048

// Gather returns the cards of all ranks, with no root: it has allGather fill dst
// with each rank's src, in order. Ranks that disagree all get the same error.
func Gather(e Entry, allGather func(dst, src []byte) error) ([][]byte, error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	src, dst := make([]byte, blockLen), make([]byte, e.Size*blockLen)
	// A rank that cannot join still takes part, or the others would wait for ever.
	block := appendString([]byte{channelVersion}, e.encode())
	copy(src, block)
	if err := allGather(dst, src); err != nil {
		return nil, fmt.Errorf("the all-gather failed: %w", err)
	}
	if len(block) > blockLen {
		return nil, fmt.Errorf("the rank's address and settings take %d bytes, and the limit is %d", len(block), blockLen)
	}

	var first Entry
	cards := make([][]byte, e.Size)
	for rank := range cards {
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
		cards[rank] = theirs.Card
	}
	return cards, nil
}

func decodeBlock(block []byte) (Entry, error) {
	switch version := block[0]; version {
	case channelVersion:
		d := decoder{rest: block[1:]}
		return decodeEntry(d.bytes())
	case 0:
		return Entry{}, errors.New("its place was not filled")
	default:
		return Entry{}, fmt.Errorf("it has format version %d, and this build reads version %d", version, channelVersion)
	}
}
