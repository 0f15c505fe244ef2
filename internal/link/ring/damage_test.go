package ring

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

func TestDamagedSlot(t *testing.T) {
	for name, control := range map[string]uint64{
		"a lap ahead":     uint64(stamp(slotCount)),
		"off by one":      uint64(stamp(0) + 1),
		"body too long":   (testMaxBody+1)<<32 | uint64(stamp(0)),
		"body of 4 GiB":   math.MaxUint32<<32 | uint64(stamp(0)),
		"every bit is on": math.MaxUint64,
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newPair()
			good := numbered(0, 100)
			require.True(t, a.send(good))
			b.in.shared.slots[1].control.Store(control)
			require.ErrorIs(t, b.drain(), ErrDamaged)
			assert.Equal(t, []frame{good}, b.got)

			require.True(t, a.send(good))
			assert.ErrorIs(t, b.drain(), ErrDamaged, "repairing the slot revived the port")
			assert.False(t, b.send(good))
			assert.False(t, b.Arm())

			a, b = newPair()
			require.True(t, a.send(good))
			b.in.shared.slots[0].control.Store(control)
			h, _ := peek(&b.Port)
			assert.Nil(t, h, "a peek found a damaged frame")
		})
	}
}

func TestDamagedCounter(t *testing.T) {
	for name, consumed := range map[string]position{
		"slots ahead":  {slots: slotCount + 1},
		"slots behind": {slots: math.MaxUint32},
		"bulk ahead":   {slots: 1, bulk: cacheLine},
		"bulk behind":  {slots: 1, bulk: 1 << 31},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newPair()
			require.True(t, b.send(numbered(0, 8)))
			a.out.shared.consumed.Store(consumed.pack())
			assert.Equal(t, slotCount, a.fill(8))
			assert.False(t, a.Arm())
			assert.ErrorIs(t, a.drain(), ErrDamaged)
			assert.Len(t, a.got, 1, "a frame that had arrived was lost")
		})
	}
}

// Values near the true ones get past more checks than random bits would.
func TestScribblingNeverPanics(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	near := func(v, spread uint32) uint32 { return v + random.Uint32N(2*spread) - spread }
	body := make([]byte, testMaxBody)
	const trials = 300
	caught := 0
	for range trials {
		a, b := newPair()
		b.deliver = func(_ tl.Header, body []byte) bool {
			require.LessOrEqual(t, cap(body), testMaxBody)
			return true
		}
		s := a.out.shared
		var err error
		for step := 0; step < 1000 && err == nil; step++ {
			switch random.IntN(10) {
			case 0:
				n := near(b.in.tail.slots, 2)
				s.slots[n%slotCount].control.Store(uint64(near(testMaxBody/2, testMaxBody/2+9))<<32 | uint64(stamp(n)))
			case 1:
				s.consumed.Store(position{near(a.out.head.slots, slotCount), near(a.out.head.bulk, testBulk)}.pack())
			case 2:
				err = b.drain()
			case 3:
				err = a.drain()
			default:
				a.Send(tl.Header{}, body[:random.IntN(testMaxBody+1)])
			}
		}
		if err != nil {
			require.ErrorIs(t, err, ErrDamaged)
			caught++
		}
	}
	assert.Greater(t, caught, trials/2)
}
