package main

import (
	"bytes"
	"errors"
	"io"
	"time"
)

// The steps and their timing are those of peers/mpibench.c.
const (
	window    = 64
	rounds    = 5
	roundTime = 20 * time.Millisecond // at least
)

// An exchange is one side of the test lat, rate or bw on a link. In a step the client
// sends a burst of messages and the server sends one reply.
type exchange struct {
	link
	burst   int
	out, in []byte
}

// shape returns the messages in a test's burst, and the length of its reply.
func shape(test string, size int) (burst, reply int) {
	if test == "lat" {
		return 1, size
	}
	return window, 1 // a byte stream has no empty message
}

func pattern(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(1 + i%251)
	}
	return data
}

func (e exchange) check() error {
	if !bytes.Equal(e.in, pattern(len(e.in))) {
		return errors.New("the bytes received are not those sent")
	}
	return nil
}

// answer is the server's side. It ends when the client does.
func answer(l link, test string, size int) error {
	burst, reply := shape(test, size)
	e := exchange{l, burst, pattern(reply), make([]byte, size)}
	for {
		for range e.burst {
			if err := e.recv(e.in); errors.Is(err, io.EOF) {
				return e.check()
			} else if err != nil {
				return err
			}
		}
		if err := e.send(e.out); err != nil {
			return err
		}
	}
}

// drive is the client's side. It returns the test's value.
func drive(l link, test string, size int) (float64, error) {
	burst, reply := shape(test, size)
	e := exchange{l, burst, pattern(size), make([]byte, reply)}
	seconds, err := medianStep(e.timed)
	if err != nil {
		return 0, err
	}
	return valueOf(test, size, seconds), e.check()
}

// medianStep returns the seconds that a step takes in the median round.
func medianStep(timed func(steps int) (time.Duration, error)) (float64, error) {
	_, err := timed(2)
	var seconds []float64
	for steps, settled := 1, false; err == nil && len(seconds) < rounds; {
		var took time.Duration
		took, err = timed(steps)
		switch {
		case settled:
			seconds = append(seconds, took.Seconds()/float64(steps))
		case took < roundTime:
			steps *= 2
		default:
			settled = true
		}
	}
	if err != nil {
		return 0, err
	}
	return median(seconds), nil
}

func (e exchange) timed(steps int) (time.Duration, error) {
	started := time.Now()
	for range steps {
		for range e.burst {
			if err := e.send(e.out); err != nil {
				return 0, err
			}
		}
		if err := e.recv(e.in); err != nil {
			return 0, err
		}
	}
	return time.Since(started), nil
}

// valueOf turns the seconds of one step into the test's unit.
func valueOf(test string, size int, seconds float64) float64 {
	switch test {
	case "bw":
		return window * float64(size) / seconds / 1e6
	case "rate":
		return window / seconds / 1e6
	}
	return seconds / 2 * 1e6
}
