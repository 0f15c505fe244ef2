package launch

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"
)

// stderrTimeout is how long the note about a rank's end waits for the rank's last lines.
const stderrTimeout = 100 * time.Millisecond

// notePrefix begins each of the launcher's own lines.
const notePrefix = "tagwire: "

// noteText returns the launcher's own words. Lines after the first are indented.
func noteText(lines ...string) []byte {
	return []byte(notePrefix + strings.Join(lines, "\n"+notePrefix+"  ") + "\n")
}

// output carries the lines of all ranks, and the launcher's own, to the job's
// two writers.
type output struct {
	broken chan error // gets each writer's first error

	stdout, stderr *sink
	stderrDone     []<-chan struct{} // by rank
	lastNote       <-chan struct{}   // closed when the latest note is out; nil before the first
	jobEnded       chan struct{}
	busy           sync.WaitGroup
}

// newOutput starts relaying, and returns the files that the ranks write to.
func newOutput(job Job) (*output, stdio, error) {
	o := &output{broken: make(chan error, 2), jobEnded: make(chan struct{})}
	o.stdout, o.stderr = newSink(job.Stdout, o.broken), newSink(job.Stderr, o.broken)
	if sameDestination(job.Stdout, job.Stderr) {
		o.stderr = o.stdout
	}
	var files stdio
	for rank := range job.Ranks {
		var label string
		if job.Label {
			label = fmt.Sprintf("[%d] ", rank)
		}
		stdout, _, err := o.open(o.stdout, label)
		if err != nil {
			return nil, stdio{}, o.abandon(files, err)
		}
		files.out = append(files.out, stdout)
		stderr, done, err := o.open(o.stderr, label)
		if err != nil {
			return nil, stdio{}, o.abandon(files, err)
		}
		files.err = append(files.err, stderr)
		o.stderrDone = append(o.stderrDone, done)
	}
	return o, files, nil
}

// open returns a pipe that leads to a sink, and a channel that is closed when
// everything in it has got there.
func (o *output) open(to *sink, label string) (*os.File, <-chan struct{}, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	done := make(chan struct{})
	o.busy.Go(func() {
		defer close(done)
		(&stream{sink: to, label: label}).relay(r, o.jobEnded)
	})
	return w, done, nil
}

// abandon undoes a newOutput that has failed with err.
func (o *output) abandon(files stdio, err error) error {
	files.closeOutputs()
	<-o.finish()
	return err
}

// note prints the launcher's own words, below earlier notes. It does not wait.
func (o *output) note(lines []byte) { o.noteWhen(func() {}, lines) }

// noteAfter is note for a rank that has ended. The note follows the rank's own standard error.
func (o *output) noteAfter(rank int, lines []byte) {
	o.noteWhen(func() {
		select {
		case <-o.stderrDone[rank]:
		case <-time.After(stderrTimeout):
		}
	}, lines)
}

// noteWhen prints a note after wait has returned.
func (o *output) noteWhen(wait func(), lines []byte) {
	previous, done := o.lastNote, make(chan struct{})
	o.lastNote = done
	o.busy.Go(func() {
		defer close(done)
		wait()
		if previous != nil {
			<-previous
		}
		(&stream{sink: o.stderr}).add(lines)
	})
}

// finish declares the job ended. The channel is closed when all is written.
func (o *output) finish() <-chan struct{} {
	close(o.jobEnded)
	done := make(chan struct{})
	go func() {
		o.busy.Wait()
		close(done)
	}()
	return done
}

// writeLast prints a last line, after finish. The channel is closed when it is written.
func (o *output) writeLast(line []byte) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		(&stream{sink: o.stderr}).add(line)
	}()
	return done
}

// sameDestination reports whether lines written to a and b could run into each
// other, as on a terminal or after 2>&1.
func sameDestination(a, b io.Writer) bool {
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if !okA || !okB {
		return reflect.ValueOf(a).Comparable() && a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
