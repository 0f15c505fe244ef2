package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
)

// A grpcLink is a two-way stream with gRPC's default settings and no TLS.
type grpcLink struct {
	stream interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
}

func (l grpcLink) send(message []byte) error { return l.stream.SendMsg(message) }
func (l grpcLink) recv(message []byte) error { return l.stream.RecvMsg(message) }

// rawCodec passes bytes as they are, which spares gRPC the cost of protobuf.
type rawCodec struct{}

func (rawCodec) Name() string { return "raw" }

func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(message.([]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, message any) error {
	into := message.([]byte)
	if data.Len() != len(into) {
		return fmt.Errorf("got %d bytes, want %d", data.Len(), len(into))
	}
	data.CopyTo(into)
	return nil
}

func dialGRPC(ctx context.Context, network, address string, use func(link) error) error {
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}))
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the stream has given its status
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
		"/compare.Link/Run", grpc.ForceCodecV2(rawCodec{}))
	if err != nil {
		return err
	}
	if err := errors.Join(use(grpcLink{stream}), stream.CloseSend()); err != nil {
		return err
	}
	if err := stream.RecvMsg([]byte{}); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func acceptGRPC(listener net.Listener, use func(link) error) error {
	ended := make(chan error, 1)
	server := grpc.NewServer(grpc.ForceServerCodecV2(rawCodec{}),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			err := use(grpcLink{stream})
			ended <- err
			return err
		}))
	defer server.GracefulStop()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return err
	case err := <-failed:
		return err
	}
}
