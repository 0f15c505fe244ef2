package main

import "C"

import (
	"context"
	"math"
	"time"
)

// A deadline is a context that ends some time after it is first consulted. Most waits finish
// before that, and a timer would cost more than they do. It is for one goroutine.
type deadline struct {
	context.Context // Background, until Done is called

	length time.Duration // negative for none
	at     time.Time
	cancel context.CancelFunc
}

func newDeadline(seconds C.double) deadline {
	d := deadline{Context: context.Background(), length: -1}
	if seconds >= 0 && seconds < math.MaxInt32 {
		d.length = time.Duration(float64(seconds) * float64(time.Second))
	}
	return d
}

func (d *deadline) Deadline() (time.Time, bool) {
	if d.length >= 0 && d.at.IsZero() {
		d.at = time.Now().Add(d.length)
	}
	return d.at, d.length >= 0
}

func (d *deadline) Done() <-chan struct{} {
	if at, ok := d.Deadline(); ok && d.cancel == nil {
		d.Context, d.cancel = context.WithDeadline(d.Context, at)
	}
	return d.Context.Done()
}

func (d *deadline) Err() error {
	if at, ok := d.Deadline(); ok && time.Until(at) <= 0 {
		<-d.Done()
	}
	return d.Context.Err()
}

func (d *deadline) stop() {
	if d.cancel != nil {
		d.cancel()
	}
}
