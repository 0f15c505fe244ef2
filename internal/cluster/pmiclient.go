package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/tagwire/tagwire/internal/handshake"
)

const (
	maxPMILine = 4096
	// pmiGrace bounds the parting with the server, which is due even when time is up.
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
		verb, _, _ := strings.Cut(command, " ") // the rest may hold the key
		return nil, fmt.Errorf("PMI's %s: %w", verb, err)
	}
	return reply, nil
}

func (c *pmiClient) exchange(command, want string) (map[string]string, error) {
	if _, err := fmt.Fprintf(c.conn, "cmd=%s\n", command); err != nil {
		return nil, err
	}
	line, err := c.in.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	return ParsePMIReply(string(line), want)
}

// close says goodbye first, or the launcher would take this rank for crashed and end the job.
func (c *pmiClient) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pmiGrace)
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
