package worker_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

func encrypt(value string) worker.Option { return worker.WithSetting("TAGWIRE_ENCRYPT", value) }

func TestEncryptionHidesTagsAndPayloads(t *testing.T) {
	const tag, phrase = 0x1badc0de_5ec12e75, "for your eyes only. "
	for _, c := range [][2]string{{"off", "off"}, {"on", "off"}, {"off", "on"}, {"on", "on"}, {"", ""}, {"auto", "on"}} {
		t.Run(c[0]+" dials "+c[1], func(t *testing.T) {
			ctx := testenv.Alone(t).Context()
			var wire bytes.Buffer
			t.Cleanup(func() { // after the proxy has stopped
				plain := c[0] != "on" && c[1] != "on" // this is loopback
				assert.Greater(t, wire.Len(), 2<<20)
				assert.Equal(t, plain, bytes.Contains(wire.Bytes(), []byte(phrase)), "the payload shows")
				assert.Equal(t, plain, bytes.Contains(wire.Bytes(), binary.LittleEndian.AppendUint64(nil, tag)), "the tag shows")
			})
			streams := worker.WithSetting("TAGWIRE_STREAMS", "2")
			far := workertest.New(t, "tcp", sharedSecret, streams, encrypt(c[1]))
			proxy := throughProxy(t, func(chunk []byte, _ int, _ bool) ([]byte, bool) {
				wire.Write(chunk)
				return chunk, false
			})(far.ListenAddr().String())
			near := workertest.New(t, "tcp", sharedSecret, streams, encrypt(c[0]))
			ep, err := near.Dial(ctx, proxy)
			require.NoError(t, err)
			for _, repeats := range []int{1, 1 << 16, 1 << 16} {
				want := bytes.Repeat([]byte(phrase), repeats)
				got := make([]byte, len(want))
				require.NoError(t, endpoint.WaitAll(ctx, ep.ISend(tag, want), far.IRecv(got, tagmatch.Tag(tag))))
				workertest.RequireBytes(t, want, got)
			}
		})
	}
}

func TestEncryptionKeepsEveryOwnLane(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		swapMessages(pair(t, lane, func(s *side) { swapMessages(s, bulky) }, encrypt("on")), bulky)
	})
}

func TestEncryptionRefusesOtherLanes(t *testing.T) {
	testenv.NewRole(t, "alone", func(tb testing.TB, _ *testenv.Pipe) {
		registerBrokenLane("dial")
		_, err := worker.New(worker.WithLanes("broken"), encrypt("on"))
		require.ErrorContains(tb, err, "TAGWIRE_ENCRYPT is on, and this lane does not encrypt")
	}).Start().Wait()
}

func TestUnlinkedLaneNamesItsImport(t *testing.T) {
	_, err := worker.New(worker.WithLanes("rdma"))
	require.ErrorContains(t, err, `import _ "github.com/tagwire/tagwire/tl/rdma"`)
}
