package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// A request to torchrun's store is one of these bytes and its arguments. Numbers
// are little-endian, and a string is its length in eight bytes and then its bytes.
const (
	storeValidate = 0 // storeMagic in four bytes; no answer
	storeSet      = 1 // key and value; no answer
	storeGet      = 3 // a key that exists; the answer is its value
	storeCheck    = 5 // a count in eight bytes and keys; the answer is a byte, 0 if all exist and 1 if not

	storeMagic = 0x3C85F7CE
)

const (
	// storeTimeout is how long a store may be silent before a probe fails.
	storeTimeout = 10 * time.Second
	storeRetry   = 250 * time.Millisecond
	maxProbes    = 3
	maxRefusals  = int(slowStart / storeRetry)
)

var (
	errNotAStore     = errors.New("its answer makes no sense")
	errStoreProtocol = errors.New("torchrun's store speaks another protocol")
)

// A torchStore is a store under one key of torchrun's store. The key outlives a restart of the
// ranks, and the new rank 0 overwrites it.
type torchStore struct {
	conn net.Conn
	key  string
}

// openStore connects, and checks that the store speaks the expected protocol. All ranks must
// reach the same conclusion, so it retries after errors that may be temporary on one host.
func openStore(ctx context.Context, hostport, key string) (*torchStore, error) {
	var refusals, failedProbes int
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostport)
		if err == nil {
			s := &torchStore{conn: conn, key: key}
			err = s.probe(ctx)
			if err == nil {
				return s, nil
			}
			conn.Close()
			failedProbes++
		}
		if tcpnet.Refused(err) {
			refusals++
		}
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, errNotAStore), failedProbes == maxProbes:
			return nil, fmt.Errorf("%w: %w", errStoreProtocol, err)
		case refusals == maxRefusals: // torchrun starts its store before any rank
			return nil, fmt.Errorf("torchrun's store is not at MASTER_ADDR and MASTER_PORT (%w); if this process has only inherited RANK and WORLD_SIZE, %s", err, aloneAdvice)
		}
		select {
		case <-time.After(storeRetry):
		case <-ctx.Done():
			return nil, fmt.Errorf("gave up waiting for torchrun's store at MASTER_ADDR and MASTER_PORT (%w): %w", err, fault.Ended(ctx))
		}
	}
}

// probe sets a key and reads it back.
func (s *torchStore) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	const probe, value = "/tagwire/probe", "tagwire"
	request := binary.LittleEndian.AppendUint32([]byte{storeValidate}, storeMagic)
	request = appendStrings(append(request, storeSet), probe, value)
	return s.ask(ctx, appendStrings(append(request, storeGet), probe), func() error {
		got, err := ReadStoreValue(s.conn)
		if err == nil && got != value {
			return errNotAStore
		}
		return err
	})
}

func (s *torchStore) post(ctx context.Context, id string) error {
	return s.ask(ctx, appendStrings([]byte{storeSet}, s.key, id), func() error { return nil })
}

func (s *torchStore) read(ctx context.Context) (id string, err error) {
	err = s.ask(ctx, appendStrings(binary.LittleEndian.AppendUint64([]byte{storeCheck}, 1), s.key), func() error {
		var missing [1]byte
		if _, err := io.ReadFull(s.conn, missing[:]); err != nil || missing[0] == 0 {
			return err
		}
		return bootstrap.ErrAbsent
	})
	if err != nil {
		return "", err
	}
	err = s.ask(ctx, appendStrings([]byte{storeGet}, s.key), func() (err error) {
		id, err = ReadStoreValue(s.conn)
		return err
	})
	return id, err
}

// ask sends a request and has answer read the reply.
func (s *torchStore) ask(ctx context.Context, request []byte, answer func() error) error {
	release := handshake.Bind(ctx, s.conn)
	_, err := s.conn.Write(request)
	if err == nil {
		err = answer()
	}
	if cause := release(); cause != nil {
		err = cause
	}
	if err != nil {
		return fmt.Errorf("torchrun's store at %s: %w", s.conn.RemoteAddr(), err)
	}
	return nil
}

func appendStrings(b []byte, strings ...string) []byte {
	for _, s := range strings {
		b = append(binary.LittleEndian.AppendUint64(b, uint64(len(s))), s...)
	}
	return b
}

// ReadStoreValue reads a value that torchrun's store has sent, if it could be one of ours.
func ReadStoreValue(r io.Reader) (string, error) {
	var n uint64
	if err := binary.Read(r, binary.LittleEndian, &n); err != nil {
		return "", err
	}
	if n > maxIDText {
		return "", errNotAStore
	}
	value := make([]byte, n)
	_, err := io.ReadFull(r, value)
	return string(value), err
}
