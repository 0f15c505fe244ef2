package collectives

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// A UniqueID lets the ranks of one job find each other, once. It holds the job's
// secret: marshalling keeps that, and printing and logging hide it.
type UniqueID [128]byte

// NewUniqueID starts the point where the ranks of a new job meet, and returns its
// ID. Give the ID to every rank by any means, and have each call [Join]. The
// meeting point lasts until all have joined or ctx ends.
func NewUniqueID(ctx context.Context, opts ...Option) (UniqueID, error) {
	c, err := configure(opts)
	if err != nil {
		return UniqueID{}, err
	}
	if c.oneHost && c.listen == "" {
		c.listen = "127.0.0.1:0"
	}
	root, err := bootstrap.NewRootOn(ctx, tcpnet.Network(c.Network), c.listen, handshake.RandomKey(), c.logger)
	if err != nil {
		return UniqueID{}, fmt.Errorf("making a unique ID: %w", err)
	}
	return root.Info().Pack(), nil
}

// String gives the port on which the ranks meet.
func (id UniqueID) String() string {
	rootInfo, err := bootstrap.Unpack(id)
	if err != nil {
		return "UniqueID(invalid)"
	}
	return fmt.Sprintf("UniqueID(port %d)", rootInfo.Where.Port)
}

// Format prints String's result for every verb.
func (id UniqueID) Format(f fmt.State, _ rune) { fmt.Fprint(f, id.String()) }

// LogValue logs String's result.
func (id UniqueID) LogValue() slog.Value { return slog.StringValue(id.String()) }

// MarshalBinary returns the 128 bytes.
func (id UniqueID) MarshalBinary() ([]byte, error) { return id[:], nil }

// UnmarshalBinary checks the ID as well.
func (id *UniqueID) UnmarshalBinary(data []byte) error {
	if len(data) != len(id) {
		return fmt.Errorf("a unique ID has %d bytes, not %d", len(id), len(data))
	}
	if _, err := bootstrap.Unpack(UniqueID(data)); err != nil {
		return err
	}
	*id = UniqueID(data)
	return nil
}

// MarshalText gives the bytes in URL-safe base64, without padding.
func (id UniqueID) MarshalText() ([]byte, error) { return []byte(bootstrap.FormatID(id)), nil }

// UnmarshalText undoes MarshalText, ignoring white space around the text.
func (id *UniqueID) UnmarshalText(text []byte) error {
	data, err := bootstrap.ParseID(string(text))
	if err != nil {
		return err
	}
	return id.UnmarshalBinary(data[:])
}
