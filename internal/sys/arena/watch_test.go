package arena

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWatchersHearOfFreeWhileThePagesAreThere(t *testing.T) {
	b, err := Alloc(100)
	require.NoError(t, err)
	b[7] = 42
	pages, ok := Pages(b[50:60])
	require.True(t, ok)
	require.Same(t, &b[0], &pages[0])
	_, ok = Pages(make([]byte, 100))
	require.False(t, ok, "heap memory")

	calls := 0
	stop := Watch(func(freed []byte) {
		calls++
		require.Same(t, &pages[0], &freed[0])
		require.Len(t, freed, len(pages))
		require.EqualValues(t, 42, freed[7])
		_, found := Pages(b)
		require.False(t, found, "it could be registered again")
	})
	require.Error(t, Free(b[1:]))
	require.Zero(t, calls)
	require.NoError(t, Free(b))
	require.Equal(t, 1, calls)

	stop()
	b, err = Alloc(100)
	require.NoError(t, err)
	require.NoError(t, Free(b))
	require.Equal(t, 1, calls)
}
