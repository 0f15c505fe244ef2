package worker_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tagmatch"
)

// A storm has several streams of messages each way, whose sends and receives are
// all liable to be cancelled. A tag holds a stream's number above the message's.
const (
	stormStreams = 4
	stormMaxSize = 400_000
	stormLast    = 1<<32 - 1
)

var stormBytes = sync.OnceValue(func() []byte { return pattern(1, 2*stormMaxSize) })

func stormBody(tag uint64) []byte {
	sizes := []int{0, 8, 3000, 9000, 70_000, stormMaxSize, 500}
	return stormBytes()[uint32(tag)%1000:][:sizes[uint32(tag)%uint32(len(sizes))]]
}

// impatiently runs call with a context that may well end first.
func impatiently(s *side, random *rand.Rand, call func(ctx context.Context) error) (cancelled bool, err error) {
	limits := []time.Duration{0, 20 * time.Microsecond, 200 * time.Microsecond, testenv.Patience}
	ctx, cancel := context.WithTimeout(s.Context(), limits[random.IntN(len(limits))])
	defer cancel()
	if err = call(ctx); errors.Is(err, context.DeadlineExceeded) && s.Context().Err() == nil {
		return true, nil
	}
	return false, err
}

// stormSend returns the tags of the sends that succeeded.
func stormSend(s *side, stream int, buf []byte) (sent []uint64, err error) {
	random := rand.New(rand.NewPCG(1, uint64(stream)))
	for i := range scaled(400) {
		tag := uint64(stream)<<32 | uint64(i)
		data := buf[:copy(buf, stormBody(tag))]
		cancelled, err := impatiently(s, random, func(ctx context.Context) error { return s.Endpoint.Send(ctx, tag, data) })
		if err != nil {
			return nil, err
		}
		if clear(data); !cancelled {
			sent = append(sent, tag)
		}
	}
	return sent, s.Endpoint.Send(s.Context(), uint64(stream)<<32|stormLast, nil)
}

// stormReceive returns the tags of the messages that it received or dropped.
func stormReceive(s *side, stream int, buf []byte) (taken []uint64, err error) {
	random := rand.New(rand.NewPCG(2, uint64(stream)))
	for {
		var status endpoint.Status
		cancelled, err := impatiently(s, random, func(ctx context.Context) (err error) {
			status, err = s.Worker.IRecv(buf, tagmatch.Masked(uint64(stream)<<32, ^uint64(stormLast))).Wait(ctx)
			return err
		})
		switch {
		case errors.Is(err, endpoint.ErrAborted), cancelled && status == endpoint.Status{}:
			continue
		case err != nil:
			return nil, err
		case uint32(status.Tag) == stormLast:
			return taken, nil
		case len(taken) > 0 && status.Tag <= taken[len(taken)-1]:
			return nil, fmt.Errorf("message %#x is repeated or out of order", status.Tag)
		case !cancelled && !slices.Equal(stormBody(status.Tag), buf[:status.Len]):
			return nil, fmt.Errorf("message %#x has the wrong bytes", status.Tag)
		}
		taken = append(taken, status.Tag)
	}
}

func TestStormOfCancellations(t *testing.T) {
	play := func(s *side) {
		bufs, tags := make([][]byte, 2*stormStreams), make([][]uint64, 2*stormStreams)
		for i := range bufs { // the streams have every pairing of heap and Alloc
			bufs[i] = hostMemory(s, stormMaxSize, i&(1<<(i/stormStreams)) != 0)
		}
		inParallel(s, 2*stormStreams, func(i int) (err error) {
			if i < stormStreams {
				tags[i], err = stormSend(s, i, bufs[i])
			} else {
				tags[i], err = stormReceive(s, i-stormStreams, bufs[i])
			}
			return err
		})
		s.Tell(slices.Concat(tags[:stormStreams]...))
		sent, taken := testenv.Hear[[]uint64](s.Pipe), slices.Concat(tags[stormStreams:]...)
		require.NotEmpty(s, sent)
		for _, tag := range sent {
			_, found := slices.BinarySearch(taken, tag)
			require.True(s, found, "message %#x was sent and is lost", tag)
		}
	}
	for _, budget := range []int{64 << 20, 32 << 10} {
		t.Run(fmt.Sprint("budget ", budget), func(t *testing.T) {
			everyLane(t, func(t *testing.T, lane string) {
				play(pair(t, lane, play, noHeartbeats, budgetOf(budget)))
			})
		})
	}
}
