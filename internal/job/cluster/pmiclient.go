package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/tagwire/tagwire/internal/net/handshake"
)

const (
	maxPMILine = 4096
	// pmiGrace bounds the finalize exchange, which is needed even after the caller's context
	// has ended.
	pmiGrace = 2 * time.Second
)

var errPMIRefusal = errors.New("refused")

func refusedByPMI(err error) bool { return errors.Is(err, errPMIRefusal) }

// A pmiClient speaks PMI-1: a line of name=value pairs, and one in reply.
type pmiClient struct {
	conn net.Conn
	in   *bufio.Reader
}

func newPMIClient(conn net.Conn) *pmiClient {
	return &pmiClient{conn: conn, in: bufio.NewReaderSize(conn, maxPMILine)}
}

// call sends a command, and returns the fields of the reply, which must be of the kind want.
func (c *pmiClient) call(ctx context.Context, command, want string) (map[string]string, error) {
	release := handshake.Bind(ctx, c.conn)
	reply, err := c.exchange(command, want)
	if release() != nil {
		err = ctx.Err()
	}
	if err != nil {
		verb, _, _ := strings.Cut(command, " ")
		return nil, fmt.Errorf("PMI's %s: %w", verb, err)
	}
	return reply, nil
}

func (c *pmiClient) exchange(command, want string) (map[string]string, error) {
	if _, err := fmt.Fprintf(c.conn, "cmd=%s\n", command); err != nil {
		return nil, err
	}
	return c.receive(want)
}

func (c *pmiClient) receive(want string) (map[string]string, error) {
	line, err := c.in.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	return ParsePMIReply(string(line), want)
}

// identify opens a connection to a server's port. The reply is followed by three
// lines, which set the size, the rank and a debugging flag.
func (c *pmiClient) identify(ctx context.Context, id string) (rank, size int, err error) {
	if _, err := c.call(ctx, "initack pmiid="+id, "initack"); err != nil {
		return 0, 0, err
	}
	release := handshake.Bind(ctx, c.conn)
	defer release() //nolint:errcheck // an interruption shows as a failed read
	values := map[string]string{}
	for range 3 {
		fields, err := c.receive("set")
		if err != nil {
			return 0, 0, fmt.Errorf("PMI's initack: %w", err)
		}
		maps.Copy(values, fields)
	}
	rank, badRank := strconv.Atoi(values["rank"])
	size, badSize := strconv.Atoi(values["size"])
	if badRank != nil || badSize != nil {
		return 0, 0, fmt.Errorf("PMI's initack: the rank is %.20q and the size %.20q", values["rank"], values["size"])
	}
	return rank, size, nil
}

// close sends finalize first. Otherwise the launcher would assume a crash and end the job.
func (c *pmiClient) close() {
	ctx, cancel := context.WithTimeout(context.Background(), pmiGrace)
	defer cancel()
	_, err := c.call(ctx, "finalize", "finalize_ack")
	if errors.Is(err, errPMIOutOfTurn) { // the reply to an interrupted call came first
		_ = c.conn.SetReadDeadline(time.Now().Add(pmiGrace))
		_, _ = c.in.ReadSlice('\n')
	}
	c.conn.Close()
}

var errPMIOutOfTurn = errors.New("unexpected reply")

// ParsePMIReply returns the fields of a PMI-1 reply, if it is of the kind want and reports success.
func ParsePMIReply(line, want string) (map[string]string, error) {
	fields := map[string]string{}
	for field := range strings.FieldsSeq(line) {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	switch rc, info := fields["rc"], fields["info"]; {
	case fields["cmd"] != want:
		return nil, fmt.Errorf("%w %.100q in place of %s", errPMIOutOfTurn, fields["cmd"], want)
	case rc != "" && rc != "0", info != "" && info != "ok":
		return nil, fmt.Errorf("%w: rc=%.20q, info=%.100q, msg=%.100q", errPMIRefusal, rc, info, fields["msg"])
	}
	return fields, nil
}
