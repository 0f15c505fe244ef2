package main

import (
	"io"
	"os"
	"sync"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/tagwire/tagwire/internal/bench"
)

// isTerminal reports whether w is a screen on which a line can be redrawn.
func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// A progress is a bar under a benchmark's results. It is drawn only between sizes,
// and by no timer, so that it takes no core from a rank that is being timed. Its
// errors are ignored, since they are those of the results' own writer.
type progress struct {
	screen io.Writer
	plan   bench.Plan

	mu   sync.Mutex               // held while the screen changes
	done int                      // sizes
	bar  *progressbar.ProgressBar // nil while none is shown
}

func showProgress(screen io.Writer, plan bench.Plan) *progress {
	p := &progress{screen: screen, plan: plan}
	p.draw()
	return p
}

// follow returns a reporter that moves the bar on, and keeps it under what report writes.
func (p *progress) follow(report bench.Reporter) bench.Reporter {
	return func(r bench.Result) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.erase()
		err := report(r)
		p.done++
		if err == nil && p.done < len(p.plan.Sizes) {
			p.draw()
		}
		return err
	}
}

// eraseBefore returns a writer that takes the bar off the screen before it writes to w.
func (p *progress) eraseBefore(w io.Writer) io.Writer { return erasingWriter{p, w} }

type erasingWriter struct {
	*progress
	w io.Writer
}

func (y erasingWriter) Write(b []byte) (int, error) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.erase()
	return y.w.Write(b)
}

func (p *progress) draw() {
	p.bar = progressbar.NewOptions(len(p.plan.Sizes),
		progressbar.OptionSetWriter(p.screen),
		progressbar.OptionSetDescription("measuring "+p.plan.Test.FormatSize(p.plan.Sizes[p.done])),
		progressbar.OptionSetWidth(20),
		progressbar.OptionSetPredictTime(false), // each size takes longer than the last
		progressbar.OptionSetElapsedTime(false),
		progressbar.OptionShowCount())
	_ = p.bar.Set(p.done)
	_ = p.bar.RenderBlank()
}

func (p *progress) erase() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
