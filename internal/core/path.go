package core

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/tl"
)

var errHungUp = errors.New("it exited, or hung up without closing the endpoint")

// A path is one link of a session. It is the link's [tl.Receiver] and a source of the
// engine, so each path is polled only while it has traffic.
//
// A session's primary path carries every kind of frame, in order. Any others are rails,
// which carry only pieces and heartbeats.
type path struct {
	session *Session
	link    tl.Link // nil once the path has been detached
	tl.Abilities
	entry progress.Entry
	rail  *rail // nil on the primary path

	gotHeartbeat bool // during the link's present Poll
	forced       bool // pollNow is running
	quiet        int  // ticks of the watch for which it has been silent
}

// newPath starts a link and has the engine poll it. It returns the path even with an error.
func (sess *Session) newPath(link tl.Link, pollsKernel bool, r *rail) (*path, error) {
	p := &path{session: sess, link: link, Abilities: tl.AbilitiesOf(link), rail: r}
	p.entry.Source, p.entry.Kernel, p.entry.Relayed = p, pollsKernel, p.Relayed
	if _, none := link.(noLink); sess.recovery != nil && r == nil && !none {
		// These would take frames or bytes past the count.
		p.Peeker, p.Reserver, p.Viewer, p.Mapper = nil, nil, nil, nil
		p.link = &resumableLink{Link: link, path: p, recovery: sess.recovery}
	}
	p.link.Start(p)
	if p.Pollable == nil {
		sess.worker.Add(&p.entry)
		return p, nil
	}
	fd, output := p.Pollable.Descriptor()
	return p, sess.worker.AddWatched(&p.entry, fd, output)
}

// paths returns the session's paths, the primary first.
func (sess *Session) paths() []*path {
	if sess.primary == nil {
		return nil
	}
	return slices.Concat([]*path{sess.primary}, sess.rails.paths)
}

// detach stops the polling of the path, and returns its link for the caller to close.
func (p *path) detach() tl.Link {
	p.session.worker.Remove(&p.entry)
	link := p.link
	p.link = nil
	return link
}

// Poll sends what the session has waiting, and then takes in what has arrived.
func (p *path) Poll() bool {
	sess := p.session
	var sent bool
	if p.rail == nil {
		sent = sess.work && sess.process()
	} else {
		sent = p.rail.full && p.refill()
	}
	if p.link == nil {
		return true
	}
	if sess.inputPaused > 0 && !p.forced {
		return sent
	}
	heard, err := p.link.Poll()
	if !heard && err == nil && sess.fatal == nil {
		return sent
	}

	// A heartbeat does not count as progress, since it is no reason to keep spinning.
	busy := heard && !p.gotHeartbeat
	p.gotHeartbeat = false
	sess.rails.busy = sess.rails.busy || busy
	if p.rail != nil {
		p.rail.heard = true
	}
	if heard && sess.recovery != nil {
		p.noteHeard(busy)
	}
	// A rail shows the peer alive too if the primary path can be replaced, or will carry nothing more.
	if p.rail == nil || heard && (sess.closing.gotAck || sess.recovery != nil) {
		sess.liveness.heard = true
	}
	switch {
	case sess.fatal != nil:
		sess.end(sess.fatal)
	case err != nil:
		p.fail(err)
	default:
		if sess.work && p.rail == nil {
			sess.process()
		}
		return sent || busy
	}
	return true
}

// pollNow polls the path outside the engine's turn, even if input is paused.
func (p *path) pollNow() bool {
	p.markHot() // Poll disarms the link, so the engine must arm it again
	p.forced = true
	busy := p.Poll()
	p.forced = false
	return busy
}

func (p *path) Arm() bool {
	sess := p.session
	return (p.rail != nil || !sess.work || sess.blocked) && (sess.inputPaused > 0 || p.link.Arm())
}

// pauseInput stops the polling of the session's links until a matching resumeInput.
func (sess *Session) pauseInput() { sess.inputPaused++ }

func (sess *Session) resumeInput() {
	sess.inputPaused--
	for _, p := range sess.paths() {
		p.markHot()
	}
}

func (p *path) Signalled() { p.Pollable.Signalled() }
func (p *path) Wake()      { p.session.worker.Wake(&p.entry) }
func (p *path) markHot()   { p.session.worker.MarkHot(&p.entry) }

// fail handles the error with which the path's link has ended.
func (p *path) fail(err error) {
	if p.rail != nil {
		p.session.loseRail(p, p.diagnose(err, false))
		return
	}
	if errors.Is(err, io.EOF) {
		err = errHungUp
	}
	p.session.losePrimary(p.diagnose(err, false))
}

// diagnose adds any hint that the link has to the cause of its failure.
func (p *path) diagnose(cause error, silent bool) error {
	if p.Diagnoser != nil {
		if hint := p.Diagnoser.Diagnose(silent); hint != "" {
			return fmt.Errorf("%w (%s)", cause, hint)
		}
	}
	return cause
}
