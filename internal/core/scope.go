package core

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
)

// A Scope is a space of tags with its own queues. Its messages match only receives of the
// scope with the same ID.
type Scope struct {
	worker     *Worker
	id         uint64
	eagerWord  uint64 // the first word of the frame that carries one of its messages whole
	posted     tagmatch.Posted[*receive]
	unexpected tagmatch.Unexpected[*message]
	sends      list[send]    // pending, oldest first
	matched    list[receive] // pending, and matched with an announcement

	receiving, watching node[Scope] // in the lists of the same names in scopes

	refusal error // why new operations fail, once they do
	// endedSources says why nothing more is expected from a peer. The zero peer stands
	// for the receives that name none.
	endedSources map[tagmatch.PeerID]error
	loss         error // of the first send that failed after it was accepted

	onNotice func(from *Session, body []byte)
	onEnd    func(*Session)
}

// scopes holds a worker's scopes.
type scopes struct {
	plain  Scope // has ID 0, and serves the worker's and endpoints' own methods
	open   map[uint64]*Scope
	recent *Scope // that last got a frame
	// unopened keeps the messages of scopes that this side has not asked for yet, with the
	// scope's ID in place of the tag. So a peer cannot make this side hold more scopes.
	unopened  Scope
	discarded map[uint64]error
	// These carry active messages and the replies to calls.
	active, replies *Scope

	// The end of a session concerns only these scopes.
	receiving list[Scope] // has every scope with a posted receive, and drops the others when a session ends
	watching  list[Scope] // those with an onEnd
}

func (s *scopes) init(w *Worker) {
	s.plain.worker, s.unopened.worker, s.unopened.id = w, w, math.MaxUint64
	s.plain.receiving.item, s.plain.watching.item = &s.plain, &s.plain
	s.open, s.recent, s.discarded = map[uint64]*Scope{0: &s.plain}, &s.plain, map[uint64]error{}
	s.active, s.replies = newScope(w, wire.ActiveScope), newScope(w, wire.ReplyScope)
	s.open[wire.ActiveScope], s.open[wire.ReplyScope] = s.active, s.replies
	s.plain.eagerWord, s.active.eagerWord, s.replies.eagerWord = uint64(wire.Eager), uint64(wire.Active), uint64(wire.Reply)
}

func newScope(w *Worker, id uint64) *Scope {
	s := &Scope{worker: w, id: id, eagerWord: wire.EagerHeader(id, 0, 0).W0}
	s.receiving.item, s.watching.item = s, s
	return s
}

// find returns the scope for a frame, which is unopened if there is none with that ID.
func (s *scopes) find(id uint64) *Scope {
	if s.recent.id != id {
		s.recent = cmp.Or(s.open[id], &s.unopened)
	}
	return s.recent
}

// all returns the open scopes in order of ID.
func (s *scopes) all() []*Scope {
	return slices.SortedFunc(maps.Values(s.open), func(a, b *Scope) int { return cmp.Compare(a.id, b.id) })
}

// Plain returns the scope with ID 0. It needs no lock.
func (w *Worker) Plain() *Scope { return &w.scopes.plain }

// Scope returns the scope with an ID, opening it if need be.
func (w *Worker) Scope(id uint64) *Scope {
	if s := w.scopes.open[id]; s != nil && id <= wire.MaxScope {
		return s
	}
	s := newScope(w, id)
	s.refusal = w.scopes.discarded[id]
	if id > wire.MaxScope {
		s.refusal = fmt.Errorf("scope %d is out of range, for IDs run from 0 to 2^56-1", id)
	}
	if s.refusal != nil {
		return s
	}
	w.scopes.open[id] = s
	for {
		m, found := w.scopes.unopened.unexpected.Claim(tagmatch.Tag(id))
		if !found {
			return s
		}
		s.hold(m)
	}
}

// Worker returns the scope's worker. It needs no lock.
func (s *Scope) Worker() *Worker { return s.worker }

// ID returns the scope's ID. It needs no lock.
func (s *Scope) ID() uint64 { return s.id }

// hold queues a message that no receive has matched.
func (s *Scope) hold(m *message) {
	key := m.tag
	if s == &s.worker.scopes.unopened {
		key = m.scopeID
	}
	m.holder, m.entry.Value = s, m
	s.unexpected.Add(&m.entry, m.session.peer, key)
}

// EndSource fails the receives, posted and to come, that name a peer and that no message
// fits. The zero peer stands for those that name none.
func (s *Scope) EndSource(source tagmatch.PeerID, cause error) {
	if s.endedSources == nil {
		s.endedSources = map[tagmatch.PeerID]error{}
	}
	s.endedSources[source] = cause
	s.worker.deliverOwnMessages()
	if source != (tagmatch.PeerID{}) {
		s.failReceivesFrom(source, cause)
		return
	}
	s.failReceives(cause, func(sel tagmatch.Selector) bool {
		named, _ := sel.Source()
		return named == source
	})
}

// Cancel cancels the scope's operations, and refuses later ones.
func (s *Scope) Cancel(cause error) {
	s.refuse(cause)
	affected := map[*Session]bool{}
	for _, send := range s.sends.appendTo(nil) {
		affected[send.session] = true
		send.cancel(cause)
	}
	for sess := range affected {
		sess.processNow()
	}
	for _, r := range s.worker.flushing.appendTo(s.matched.appendTo(nil)) {
		if r.scope == s {
			r.cancelMatched(cause)
		}
	}
}

// Discard fails the unmatched receives, refuses later operations, and drops the scope's
// unmatched messages, now and from now on.
func (s *Scope) Discard(cause error) {
	s.refuse(cause)
	all := &s.worker.scopes
	if all.open[s.id] != s {
		return
	}
	delete(all.open, s.id)
	s.receiving.leave()
	s.watching.leave()
	all.discarded[s.id], all.recent = cause, &all.unopened
	for _, m := range s.unexpected.RemoveFunc(func(tagmatch.PeerID, uint64, *message) bool { return true }) {
		m.refuse()
	}
}

func (s *Scope) refuse(cause error) {
	s.refusal = cause
	s.failReceives(cause, func(tagmatch.Selector) bool { return true })
}

// failReceives completes the unmatched receives and probes whose selectors are chosen.
func (s *Scope) failReceives(err error, chosen func(tagmatch.Selector) bool) {
	for _, r := range s.posted.RemoveFunc(func(sel tagmatch.Selector, _ *receive) bool { return chosen(sel) }) {
		r.finish(request.Status{}, err)
	}
}

// Sends returns the scope's pending sends.
func (s *Scope) Sends() (handles []request.Handle) {
	for _, send := range s.sends.appendTo(nil) {
		handles = append(handles, send.Handle())
	}
	return handles
}

// Loss returns the error of the scope's first send that failed after it was accepted.
func (s *Scope) Loss() error { return s.loss }

// OnNotice sets what is called, as a task of the engine, for each notice to the scope.
func (s *Scope) OnNotice(f func(from *Session, body []byte)) { s.onNotice = f }

// OnEnd sets what is called, as a task of the engine, for each session that ends.
func (s *Scope) OnEnd(f func(*Session)) {
	s.onEnd = f
	s.watching.leave()
	if all := &s.worker.scopes; f != nil && all.open[s.id] == s {
		all.watching.push(&s.watching)
	}
}

// Notify sends a notice, which needs no credit and goes ahead of queued messages.
func (s *Scope) Notify(sess *Session, body []byte) {
	sess.tell(wire.Header(wire.Notice, 0, s.id, 0), slices.Clone(body[:min(len(body), wire.Notice.MaxBody())]))
	sess.process()
	s.worker.HandOff() // an answer is likely, and no request will poll for it
}

func (s *Scope) noticed(from *Session, body []byte) {
	if f := s.onNotice; f != nil {
		body := slices.Clone(body)
		s.worker.Post(progress.Func(func() { f(from, body) }))
	}
}

// failReceivesFrom fails the posted receives that name a peer.
func (s *Scope) failReceivesFrom(peer tagmatch.PeerID, err error) {
	for _, r := range s.posted.RemoveFrom(peer) {
		r.finish(request.Status{}, err)
	}
}
