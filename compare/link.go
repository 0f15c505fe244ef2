package main

import (
	"context"
	"io"
	"net"
)

// A link carries messages between two processes, which agree on their lengths.
type link interface {
	send(message []byte) error
	recv(message []byte) error // io.EOF after the client has finished
}

// A carrier is a usual way to make a link in Go. Each side has one link, for as
// long as use runs.
type transport struct {
	dial   func(ctx context.Context, network, address string, use func(link) error) error
	accept func(listener net.Listener, use func(link) error) error
}

var goTransports = map[string]transport{
	"conn": {dialConn, acceptConn},
	"grpc": {dialGRPC, acceptGRPC},
}

// A connLink makes one Write for each message, and adds no header.
type connLink struct{ conn net.Conn }

func (l connLink) send(message []byte) error {
	_, err := l.conn.Write(message)
	return err
}

func (l connLink) recv(message []byte) error {
	_, err := io.ReadFull(l.conn, message)
	return err
}

func dialConn(ctx context.Context, network, address string, use func(link) error) error {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(connLink{conn})
}

func acceptConn(listener net.Listener, use func(link) error) error {
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(connLink{conn})
}
