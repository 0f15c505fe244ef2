package fuzz_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/worker"
)

// parseWireUp sends the input to a live worker as a dialer's refusals and vote.
// The first byte says which side votes first.
func parseWireUp(t *testing.T, input []byte) error {
	if len(input) == 0 {
		return io.ErrUnexpectedEOF
	}
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	w, err := worker.New(worker.WithLanes("tcp"), worker.WithListen("127.0.0.1:0"))
	require.NoError(t, err)
	defer w.Close(ctx) //nolint:errcheck // it may report that the dialer hung up

	workerFirst, id := input[0]%2 == 1, uint64(1)
	if workerFirst {
		id = math.MaxUint64
	}
	refusals, rest, whole := cutRefusals(input[1:])
	sent := input[1 : len(input)-max(len(rest)-1, 0)] // what follows the vote is frames
	linked := len(rest) > 0 && rest[0] == script.VoteYes
	answer := answerTo(ctx, t, w, id, sent)
	if linked || whole && workerFirst {
		require.True(t, strings.HasPrefix(answer, string(script.VoteYes)), "the worker's vote: %q", answer)
		answer = answer[1:]
	}
	if !linked {
		require.Empty(t, answer)
		cancel()
		_, err := w.Accept(ctx)
		require.ErrorIs(t, err, context.Canceled)
		return errors.New("wire-up made no link")
	}

	e, err := w.Accept(ctx)
	require.NoError(t, err)
	var got []string
	for _, r := range e.Refusals() {
		got = append(got, r.Error())
	}
	require.Equal(t, refusals, got)
	return nil
}

// cutRefusals returns the text that a worker gives for each refusal at the start of b.
func cutRefusals(b []byte) (texts []string, rest []byte, whole bool) {
	if len(b) == 0 {
		return nil, nil, false
	}
	rest = b[1:]
	for range b[0] {
		var fields [2]string
		for i := range fields {
			if len(rest) == 0 || len(rest) <= int(rest[0]) {
				return nil, nil, false
			}
			fields[i], rest = string(rest[1:][:rest[0]]), rest[1:][rest[0]:]
		}
		texts = append(texts, fmt.Sprintf("%s: the peer reports %q", strings.ToValidUTF8(fields[0], "?"), fields[1]))
	}
	return texts, rest, true
}

// answerTo passes the handshake, sends some bytes and no more, and returns all
// that the worker sends before it closes.
func answerTo(ctx context.Context, t *testing.T, w *worker.Worker, id uint64, sent []byte) string {
	marshalled, err := w.Address().MarshalBinary()
	require.NoError(t, err)
	to := script.ParseAddress(t, marshalled)
	conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(to.Port)})
	require.NoError(t, err)
	defer func() { require.NoError(t, conn.Close()) }()
	_, err = handshake.Initiate(ctx, conn, handshake.Key(to.Key), handshake.Hello{ID: id, Purpose: "tcp"}, to.ID)
	require.NoError(t, err)

	require.NoError(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	_, err = conn.Write(sent)
	require.NoError(t, errors.Join(err, conn.CloseWrite()))
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	return string(answer)
}
