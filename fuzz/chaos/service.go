package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

const (
	echoHandler = 1
	// partLen is the length of each rank's part of a region: a counter, and then room for a put.
	partLen = 8 + maxBytes/2
)

// A service is what a rank offers the others for as long as its worker lives.
type service struct {
	key    []byte // of its region
	offset int    // of this rank's part in any region
	region *worker.Region
	shared []byte // its memory, if that is from mem.Alloc
}

// serve needs the first communicator of a worker, whose ranks number the parts.
func serve(c *collectives.Comm, p plan) (s *service, err error) {
	w := c.Worker()
	s = &service{offset: c.Rank() * partLen}
	memory := make([]byte, p.Size*partLen)
	if p.Alloc {
		memory, err = mem.Alloc[byte](len(memory))
		if err != nil {
			return nil, err
		}
		s.shared = memory
	}
	s.region, err = w.Expose(mem.Of(memory), worker.ReadWrite)
	if err != nil {
		return nil, err
	}
	s.key, err = s.region.Key().MarshalBinary()
	return s, errors.Join(err, w.Handle(echoHandler, echo))
}

func (s *service) free(ctx context.Context) error {
	_ = s.region.Close(ctx) // memory that is lost to a stopped writer is freed too
	if s.shared == nil {
		return nil
	}
	return mem.Free(s.shared)
}

func echo(ctx context.Context, m worker.Incoming) {
	data := make([]byte, m.Len())
	if err := m.Recv(ctx, data); err != nil {
		m.Fail(err)
		return
	}
	_ = m.Reply(ctx, data) // the caller reports a reply that does not come
}

// visit has each rank use the service of another, some way round the ring. The collectives
// before and after ensure that the other has begun to serve, and has not left.
func (s step) visit(ctx context.Context, use func(*endpoint.Endpoint, endpoint.Key) error) error {
	c, n := s.comm, len(s.service.key)
	to := (c.Rank() + 1 + s.IntN(c.Size())) % c.Size()
	keys := make([]byte, c.Size()*n)
	if err := collectives.AllGather(ctx, c, keys, s.service.key); err != nil {
		return err
	}
	var key endpoint.Key
	if err := key.UnmarshalBinary(keys[to*n:][:n]); err != nil {
		return err
	}
	e, err := c.Endpoint(to)
	if err != nil {
		return err
	}
	err = use(e, key)
	if errors.Is(err, endpoint.ErrPeerFailed) {
		return &collectives.RankError{Rank: to, Err: err}
	}
	if err != nil {
		return err
	}
	return c.Barrier(ctx)
}

func call(ctx context.Context, s step) (want []byte, err error) {
	want = s.data(s.comm.Rank(), 0, s.length(1))
	return want, s.visit(ctx, func(e *endpoint.Endpoint, _ endpoint.Key) error {
		_, err := e.Call(ctx, echoHandler, nil, s.load(want), s.dst[:len(want)])
		return err
	})
}

// access puts some bytes with a signal, and gets both back.
func access(ctx context.Context, s step) (want []byte, err error) {
	data, offset := s.data(s.comm.Rank(), 0, s.length(2)), s.service.offset
	var signals uint64
	err = s.visit(ctx, func(e *endpoint.Endpoint, key endpoint.Key) (err error) {
		remote, err := e.Open(ctx, key)
		if err != nil {
			return fmt.Errorf("opening %v: %w", key, err)
		}
		signals, err = remote.FetchAdd(ctx, offset, 1)
		if err == nil {
			err = remote.PutSignal(ctx, offset+8, s.load(data), offset)
		}
		if err == nil {
			err = remote.Get(ctx, offset, s.dst[:8+len(data)])
		}
		return errors.Join(err, remote.Close(ctx))
	})
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, signals+2), data), err
}
