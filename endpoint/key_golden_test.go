package endpoint_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/golden"
)

// Every later release must read a key of format version 1.
func TestGoldenKey(t *testing.T) {
	data, text := golden.Vectors(t, "regionkey.hex")["key"], golden.Text(t, "regionkey.txt")
	var key, fromText endpoint.Key
	require.NoError(t, key.UnmarshalBinary(data))
	require.NoError(t, fromText.UnmarshalText([]byte(text)))
	assert.True(t, key == fromText)
	assert.Equal(t, "region 5 of worker 0123456789abcdef (100000 bytes)", key.String())

	again, err := key.MarshalBinary()
	require.NoError(t, err)
	assert.Equal(t, data, again)
	again, err = key.MarshalText()
	require.NoError(t, err)
	assert.Equal(t, text, string(again))
}
