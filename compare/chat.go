package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"time"
)

// The peers of the test chat are what a Go program would use without tagwire.

const (
	chatters = 64
	// chatVariable makes this program one side of chat over a net.Conn. Its value is
	// "answer" or "ask", the address of the side that answers, and the size.
	chatVariable = "COMPARE_CHAT"
	chatPort     = "7000" // free, since the hosts are this run's own
)

// chatRate times talk on every goroutine at once, and returns millions of messages a second.
func chatRate(talk func(id, steps int)) float64 {
	seconds, _ := medianStep(func(steps int) (time.Duration, error) {
		started := time.Now()
		var goroutines sync.WaitGroup
		for id := range chatters {
			goroutines.Go(func() { talk(id, steps) })
		}
		goroutines.Wait()
		return time.Since(started), nil
	})
	return 2 * chatters / seconds / 1e6
}

// chatOverChannels has both sides in this process. A message is 8 bytes, whatever the size.
func chatOverChannels(context.Context, int) (float64, error) {
	return chatRate(func(_, steps int) {
		requests, replies := make(chan uint64, 1), make(chan uint64, 1)
		go func() {
			for range steps {
				replies <- <-requests
			}
		}()
		for step := range uint64(steps) {
			requests <- step
			<-replies
		}
	}), nil
}

// chatOverConn runs this program on each host.
func (l *testbed) chatOverConn(ctx context.Context, size int) (float64, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	var sides [2]process
	for side, part := range []string{"ask", "answer"} {
		job := fmt.Sprintf("%s=%s %s %d", chatVariable, part, net.JoinHostPort(addresses[1], chatPort), size)
		sides[side] = process{[]string{job}, l.network.on(side, self)}
	}
	out, err := outputOfPair(ctx, sides)
	if err != nil {
		return 0, err
	}
	return parseValue(out, size)
}

// chatSide is the program that chatVariable selects.
func chatSide(job string) error {
	var part, address string
	var size int
	if _, err := fmt.Sscan(job, &part, &address, &size); err != nil {
		return fmt.Errorf("%s=%q: %w", chatVariable, job, err)
	}
	if part == "answer" {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		defer listener.Close()
		return answerChat(listener, size)
	}
	conn, err := net.Dial("tcp", address)
	for tries := 0; err != nil && tries < 500; tries++ { // the other side is still starting
		time.Sleep(10 * time.Millisecond)
		conn, err = net.Dial("tcp", address)
	}
	if err != nil {
		return err
	}
	value, err := askChat(conn, size)
	if err == nil {
		fmt.Printf("{\"size\": %d, \"value\": %g}\n", size, value)
	}
	return err
}

func askChat(conn net.Conn, size int) (float64, error) {
	m := newMux(conn, size)
	defer m.close()
	var sent, received [chatters][]byte
	for id := range sent {
		sent[id] = append([]byte{byte(id)}, pattern(size)...)
	}
	value := chatRate(func(id, steps int) {
		for range steps {
			m.outgoing <- sent[id]
			received[id] = <-m.incoming[id]
		}
	})
	for id := range sent {
		if !bytes.Equal(sent[id], received[id]) {
			return 0, errors.New("the bytes received are not those sent")
		}
	}
	return value, nil
}

// answerChat echoes one client's frames, each on the goroutine that it names.
func answerChat(listener net.Listener, size int) error {
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	m := newMux(conn, size)
	defer m.close()
	var goroutines sync.WaitGroup
	for _, frames := range m.incoming {
		goroutines.Go(func() {
			for frame := range frames {
				m.outgoing <- frame
			}
		})
	}
	goroutines.Wait()
	return nil
}

// A mux shares one net.Conn among goroutines. A frame is the goroutine's number and its message.
type mux struct {
	conn     net.Conn
	outgoing chan []byte
	incoming [chatters]chan []byte // closed when the connection ends
}

func newMux(conn net.Conn, size int) *mux {
	m := &mux{conn: conn, outgoing: make(chan []byte, chatters)}
	for id := range m.incoming {
		m.incoming[id] = make(chan []byte, 1)
	}
	go m.write()
	go m.read(1 + size)
	return m
}

// write gathers frames into as few system calls as it can. Before it flushes, it lets
// runnable goroutines add theirs, as gRPC's writer does.
func (m *mux) write() {
	w := bufio.NewWriter(m.conn)
	for frame := range m.outgoing {
		_, _ = w.Write(frame) // Flush repeats the error
		if len(m.outgoing) > 0 {
			continue
		}
		runtime.Gosched()
		if len(m.outgoing) == 0 && w.Flush() != nil {
			m.conn.Close() // which ends read
		}
	}
}

func (m *mux) read(length int) {
	r := bufio.NewReader(m.conn)
	for {
		frame := make([]byte, length)
		if _, err := io.ReadFull(r, frame); err != nil {
			break
		}
		m.incoming[frame[0]%chatters] <- frame
	}
	for _, frames := range m.incoming {
		close(frames)
	}
}

func (m *mux) close() {
	close(m.outgoing)
	m.conn.Close()
}
