package worker_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// The connection falls silent just before the client's last frame. If the client left without
// sending that again, the server would take it for a crash.
func TestCloseSucceedsIfTheLastFrameIsLostInSilence(t *testing.T) {
	t.Parallel()
	byeAck := binary.LittleEndian.AppendUint64(make([]byte, 4), uint64(wire.ByeAck))
	byeAck = append(byeAck, make([]byte, 16)...)
	var lost, redialed bool // the proxy runs one tap at a time
	ep, client, server := proxied(t, func(chunk []byte, offset int, toDialer bool) ([]byte, bool) {
		redialed = redialed || lost && offset == 0
		switch {
		case toDialer || redialed:
		case lost:
			chunk = nil
		default:
			chunk, _, lost = bytes.Cut(chunk, byeAck)
		}
		return chunk, false
	}, worker.WithDialOnly())
	ctx := testenv.Alone(t).Context()
	other, err := server.Accept(ctx)
	require.NoError(t, err)
	require.NoError(t, other.Send(ctx, 1, []byte("last")))
	_, err = client.Recv(ctx, make([]byte, 4), tagmatch.Tag(1))
	require.NoError(t, err)

	require.NoError(t, ep.Close(ctx))
	<-other.Context().Done()
	assert.ErrorIs(t, context.Cause(other.Context()), endpoint.ErrPeerClosed)
	assert.NoError(t, other.Close(ctx))
}
