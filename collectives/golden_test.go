package collectives

import (
	"encoding/binary"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/test/golden"
)

func TestGoldenPayload(t *testing.T) {
	address := golden.Vectors(t, "address.hex")["address"]
	payload := slices.Concat(golden.Vectors(t, "job.hex")["payload"], address)
	want := place{host: hash("node1"), cores: 8, memory: true}
	assert.Equal(t, payload, want.payload(address))
	got, err := parsePayload(payload)
	require.NoError(t, err)
	assert.Equal(t, want, got.place)
	assert.Equal(t, address, got.address)
}

func TestGoldenSignatures(t *testing.T) {
	v := golden.Vectors(t, "job.hex")
	vector := func(name string) signature {
		return signature{binary.LittleEndian.Uint32(v[name]), binary.LittleEndian.Uint64(v[name][4:])}
	}
	numeric := args{kind: schedule.Reduce, op: Sum, root: 5, elemType: reflect.TypeFor[float32](), signatureCount: 1000}
	assert.Equal(t, vector("numeric signature"), newSignature(&numeric, schedule.Binomial))
	assert.Equal(t, "Reduce(count 1000, float32, sum, root 5)", vector("numeric signature").String())

	other := args{kind: schedule.Broadcast, root: 2, elemType: reflect.TypeFor[[3]byte](), signatureCount: 6}
	assert.Equal(t, vector("other signature"), newSignature(&other, schedule.Ring))
}
