package scenarios_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

// dropLargePackets sends no ICMP to say so.
func dropLargePackets(h *netlab.Host) { h.Firewall("meta length > 1000 drop") }

func TestDroppedLargePacketsAreNamedOnBothSides(t *testing.T) {
	t.Parallel()
	opts := []worker.Option{worker.WithListen(""), worker.WithSetting("liveness", "2s")}
	role := testenv.NewRole(t, "worker", func(tb testing.TB, test *testenv.Pipe) {
		w := workertest.New(tb, "tcp", opts...)
		test.Tell(w.Address())
		ep, err := w.Connect(test.Context(), testenv.Hear[worker.Address](test))
		require.NoError(tb, err)
		test.Reach("connected")
		ep.ISend(1, make([]byte, testenv.Hear[int](test)))
		<-ep.Context().Done()
		test.Tell(context.Cause(ep.Context()).Error())
	})
	a, b, _ := twoHosts(t)
	sender, receiver := a.Start(role), b.Start(role)
	toSender, toReceiver := testenv.Hear[worker.Address](sender.Pipe), testenv.Hear[worker.Address](receiver.Pipe)
	sender.Tell(toReceiver)
	receiver.Tell(toSender)
	sender.Await("connected")
	receiver.Await("connected")

	dropLargePackets(b)
	sender.Tell(10_000)
	receiver.Tell(0)
	assert.Regexp(t, `\d{5} bytes for it were stuck unacknowledged.*MTU`, testenv.Hear[string](sender.Pipe))
	assert.Regexp(t, `silent for 2s.*stuck unacknowledged.*MTU`, testenv.Hear[string](receiver.Pipe))
}

func TestDroppedLargePacketsAreNamedAtTheStartOfTLS(t *testing.T) {
	role := workers(t)
	a, b, _ := twoHosts(t)
	dropLargePackets(a)
	settings := []string{"TAGWIRE_LANES=tcp", "TAGWIRE_CONNECT_TIMEOUT=3s"}
	near, far := start(t, role, a, settings...), start(t, role, b, settings...)
	assert.Regexp(t, `the start of TLS stalled.*MTU`, near.failure(far))
}
