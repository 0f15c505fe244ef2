package launch

import (
	"bytes"
	"io"
	"time"
)

const (
	// maxPending bounds the unfinished line that a stream holds back.
	maxPending = 64 << 10
	// promptTime is how long an unfinished line is held back.
	promptTime = 100 * time.Millisecond
	// blockSize divides the size of the usual output buffers. A write of whole
	// blocks that stops in mid-line is a full buffer, not a prompt.
	blockSize = 4096

	// Once the job has ended, a pipe that is still open is held by a process that the launcher
	// cannot kill. These bound how long and how much is read from it. drainBytes is more than
	// a pipe holds, so nothing that a rank wrote is lost.
	drainTime  = time.Second
	drainBytes = 2 << 20
)

// A stream is one rank's standard output or standard error. It belongs to one
// goroutine.
type stream struct {
	sink    *sink
	label   string
	pending []byte // the end of an unfinished line, not yet written
	midLine bool   // the beginning of that line has been written
}

// relay copies pipe to the sink until it ends, or until a little after the job
// has, and closes it.
func (s *stream) relay(pipe io.ReadCloser, jobEnded <-chan struct{}) {
	chunks := readChunks(pipe)
	defer func() {
		pipe.Close()
		for chunk := range chunks {
			s.add(chunk)
		}
		s.flush()
		s.sink.leave(s)
	}()

	var prompt <-chan time.Time
	for {
		select {
		case chunk, ok := <-chunks:
			if !ok {
				return
			}
			s.add(chunk)
			if len(s.pending) == 0 || len(chunk)%blockSize == 0 {
				prompt = nil
			} else if prompt == nil || len(s.pending) < len(chunk) { // a new line has begun
				prompt = time.After(promptTime)
			}
		case <-prompt:
			if s.sink.tryWrite(s, s.pending) {
				s.pending, s.midLine = s.pending[:0], true
			} else {
				prompt = time.After(promptTime)
			}
		case <-jobEnded:
			s.drain(chunks)
			return
		}
	}
}

// drain takes what is left in a pipe. Time spent writing does not count.
func (s *stream) drain(chunks <-chan []byte) {
	for timeLeft, room := drainTime, drainBytes; timeLeft > 0 && room > 0; {
		began := time.Now()
		select {
		case chunk, ok := <-chunks:
			if !ok {
				return
			}
			timeLeft -= time.Since(began)
			room -= len(chunk)
			s.add(chunk)
		case <-time.After(timeLeft):
			return
		}
	}
}

// add writes the lines that chunk completes. It holds the rest back, unless
// that is too long or continues a line that has been begun.
func (s *stream) add(chunk []byte) {
	if end := bytes.LastIndexByte(chunk, '\n') + 1; end > 0 {
		s.pending, chunk = append(s.pending, chunk[:end]...), chunk[end:]
		s.flush()
	}
	s.pending = append(s.pending, chunk...)
	if s.midLine || len(s.pending) >= maxPending {
		s.flush()
	}
}

func (s *stream) flush() {
	if len(s.pending) > 0 {
		s.sink.write(s, s.pending)
		s.pending, s.midLine = s.pending[:0], s.pending[len(s.pending)-1] != '\n'
	}
}

// readChunks delivers what r yields, until its first error.
func readChunks(r io.Reader) <-chan []byte {
	chunks := make(chan []byte)
	go func() {
		defer close(chunks)
		for buf := make([]byte, 8*blockSize); ; {
			n, err := r.Read(buf)
			if n > 0 {
				chunks <- bytes.Clone(buf[:n])
			}
			if err != nil {
				return
			}
		}
	}()
	return chunks
}
