package worker_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// An address of format version 1, which every later release must read.
const (
	goldenAddressHex = "01" + "efcdab8967452301" + // version, identity
		"000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f" + // key
		"01" + "2a00000000000000" + "581b" + "01" + "047f000001" + // realm 42, 127.0.0.1:7000
		"02" + "0373686d" + "0a40746167776972652d78" + "03746370" + "00" + // shm at @tagwire-x, tcp
		"2fb7d22b" // checksum
	goldenAddressText = "Ae_Nq4lnRSMBAAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8BKgAAAAAAAABYGwEEfwAAAQIDc2htCkB0YWd3aXJlLXgDdGNwAC-30is"
)

func goldenAddress(tb testing.TB) []byte {
	data, err := hex.DecodeString(goldenAddressHex)
	require.NoError(tb, err)
	return data
}

func withChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(bytes.Clone(body), crc32.ChecksumIEEE(body))
}

func TestGoldenAddress(t *testing.T) {
	var a, fromText worker.Address
	require.NoError(t, a.UnmarshalBinary(goldenAddress(t)))
	require.NoError(t, fromText.UnmarshalText([]byte(goldenAddressText)))
	assert.True(t, a == fromText)
	assert.Equal(t, tagmatch.PeerIDFrom(0x0123456789abcdef), a.Peer())
	assert.Equal(t, "worker 0123456789abcdef (shm, tcp)", a.String())
	assert.Equal(t, "127.0.0.1:7000", hostportOf(t, a))
	text, err := a.MarshalText()
	require.NoError(t, err)
	assert.Equal(t, goldenAddressText, string(text))
}

func TestAddressSurvivesTheTrip(t *testing.T) {
	want := workertest.New(t, "all").Address()
	assert.False(t, want == workertest.New(t, "all").Address())

	var got worker.Address
	data, err := json.Marshal(want)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &got))
	assert.True(t, want == got)

	text := strings.Trim(string(data), `"`)
	for _, mangled := range []string{text + "\r\n", "\ufeff" + text, "  " + text[:40] + "\n\t" + text[40:]} {
		var got worker.Address
		require.NoError(t, got.UnmarshalText([]byte(mangled)))
		assert.True(t, want == got)
	}
}

func TestGarbledAddress(t *testing.T) {
	forms := map[string]struct {
		good      []byte
		unmarshal func(*worker.Address, []byte) error
	}{
		"binary": {goldenAddress(t), (*worker.Address).UnmarshalBinary},
		"text":   {[]byte(goldenAddressText), (*worker.Address).UnmarshalText},
	}
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			refuse := func(bad []byte) {
				var a worker.Address
				require.ErrorContains(t, form.unmarshal(&a, bad), "bad worker address", "%q", bad)
				require.Zero(t, a)
			}
			for n := range form.good {
				refuse(form.good[:n])
			}
			for bit := range 8 * len(form.good) {
				bad := bytes.Clone(form.good)
				bad[bit/8] ^= 1 << (bit % 8)
				refuse(bad)
			}
			refuse(append(bytes.Clone(form.good), 'A'))
		})
	}
}

func TestMalformedAddressWithARightChecksum(t *testing.T) {
	good := goldenAddress(t)
	body := good[:len(good)-crc32.Size]
	var a worker.Address
	for n := range body {
		assert.Error(t, a.UnmarshalBinary(withChecksum(body[:n])), "%d bytes", n)
	}
	assert.Error(t, a.UnmarshalBinary(withChecksum(append(bytes.Clone(body), 0))))

	nobody := bytes.Clone(body)
	clear(nobody[1:keyStart])
	assert.Error(t, a.UnmarshalBinary(withChecksum(nobody)))

	body[0] = 2
	assert.ErrorContains(t, a.UnmarshalBinary(withChecksum(body)), "format version 2 and this build reads version 1")
}

func TestHostAndPortIsNoAddress(t *testing.T) {
	assert.ErrorContains(t, new(worker.Address).UnmarshalText([]byte("127.0.0.1:7000")), "go to Dial")
}

func TestZeroAddress(t *testing.T) {
	var zero worker.Address
	assert.Equal(t, "no worker", zero.String())
	assert.Zero(t, zero.Peer())

	w := workertest.New(t, "self")
	_, errText := zero.MarshalText()
	_, errBinary := zero.MarshalBinary()
	_, errConnect := w.Connect(t.Context(), zero)
	_, errOpen := w.Open(zero)
	for _, err := range []error{errText, errBinary, errConnect, errOpen} {
		assert.ErrorContains(t, err, "the address is empty")
	}
}
