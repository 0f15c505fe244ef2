//go:build amd64 || arm64

package dynlib

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func library(file string) *Library {
	return &Library{File: file, Err: errors.New("cannot load it"), Install: "install it", Upgrade: "upgrade it"}
}

func TestCall(t *testing.T) {
	libc := library("libc.so.6")
	getpid, labs := libc.Declare("getpid"), libc.Declare("labs")
	require.NoError(t, libc.Load())
	assert.EqualValues(t, os.Getpid(), int32(Call(getpid.Addr, nil)))

	var abs func(int64) int64
	Bind(&abs, labs.Addr)
	assert.EqualValues(t, 7, abs(-7))
}

func TestFailuresSayWhatToDo(t *testing.T) {
	absent, old := library("libabsent.so.1"), library("libc.so.6")
	old.Declare("yet_to_be_written")
	for l, want := range map[*Library]string{absent: `libabsent\.so\.1.*: install it`, old: "lacks yet_to_be_written: upgrade it"} {
		err := l.Load()
		require.ErrorIs(t, err, l.Err)
		assert.Regexp(t, want, err.Error())
	}
}
