package testenv

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// NeedRoot skips a test that runs processes under several user ids, unless it can.
func NeedRoot(tb testing.TB) {
	tb.Helper()
	if os.Geteuid() != 0 && !IsChild() {
		Skip(tb, "only root can run processes under other user ids")
	}
}

// BecomeUser gives a role's whole process another user id, for good.
func BecomeUser(tb testing.TB, id int) {
	tb.Helper()
	require.NoError(tb, syscall.Setuid(id))
}
