package main

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The side that asks checks each goroutine's reply, so a figure means that they arrived.
func TestChatOverAConn(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	answered := make(chan error)
	go func() { answered <- answerChat(listener, 8) }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	value, err := askChat(conn, 8)
	require.NoError(t, err)
	assert.Positive(t, value)
	assert.NoError(t, <-answered)
}

func TestChatWithNoAnswerGivesNoFigure(t *testing.T) {
	conn, other := net.Pipe()
	other.Close()
	_, err := askChat(conn, 8)
	assert.ErrorContains(t, err, "not those sent")
}
