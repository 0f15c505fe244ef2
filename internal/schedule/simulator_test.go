package schedule

import (
	"container/heap"
	"slices"
)

// The simulator times the plans of all ranks, event by event, in nanoseconds. It
// shares only the machine's constants with the cost model.
//
// A rank's core begins its transfers one by one, then does its local steps, and
// reduces each message that needs it on arrival. A message moves once both ends
// have begun. Inside a host it queues at a port of each rank, and between hosts at
// a port of each host; it arrives one latency after it has passed both. On a
// crowded host, all that work and the moving of messages inside it also queue for
// the host's cores, and a message waits for its receiver's turn.

// A resource serves its users in order of arrival. Its value is when it is next free.
type resource float64

func (r *resource) use(now, duration float64) float64 {
	*r = resource(max(float64(*r), now) + duration)
	return float64(*r)
}

// A task is a transfer, or all the local steps of a round.
type task struct {
	bytes float64 // of a transfer
	work  float32 // on arrival, or of the local steps
	peer  int16
	sends bool
	last  bool // of its round
}

const local = -1 // as a peer

type actor struct {
	rank    int
	channel uint8
	tasks   []task // still to begin
	pending int
	next    *actor // the stream to start once the first round has begun
}

func actorsOf(c *Call, p *Plan) (actors []*actor) {
	for _, stream := range p.Streams {
		a := &actor{rank: c.Rank, channel: stream.Channel}
		for _, round := range stream.Rounds {
			work := 0.0
			for _, s := range round {
				bytes := float64(max(s.To.Len, s.A.Len) * c.ElemSize)
				switch s.Action {
				case Copy:
					work += bytes / copyRate
				case Combine:
					work += bytes / reduceRate
				case Send, Recv:
					a.tasks = append(a.tasks, task{bytes: bytes, peer: int16(s.Peer), sends: s.Action == Send})
				default:
					a.tasks = append(a.tasks, task{bytes: bytes, peer: int16(s.Peer), work: float32(bytes / reduceRate)})
				}
			}
			if round[len(round)-1].Action.Local() {
				a.tasks = append(a.tasks, task{peer: local, work: float32(work)})
			}
			a.tasks[len(a.tasks)-1].last = true
		}
		if len(actors) > 0 {
			actors[len(actors)-1].next = a
		}
		actors = append(actors, a)
	}
	return actors
}

type stage uint8

const (
	begun    stage = iota // the task has begun
	arrived               // its message is here
	finished              // it is over
)

type event struct {
	time  float64
	order int
	stage stage
	actor *actor
	task  *task
}

type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(any)     {} // the caller has appended, to save an allocation
func (a *agenda) Pop() any     { *a = (*a)[:len(*a)-1]; return nil }
func (a agenda) Less(i, j int) bool {
	return a[i].time < a[j].time || a[i].time == a[j].time && a[i].order < a[j].order
}

type ports struct{ in, out resource }

type simulation struct {
	*Machine
	ranks, hosts []ports
	core, pool   []resource // by rank, by host
	cores        []float64  // by host
	waiting      map[route][]event
	agenda       agenda
	events       int
}

func (m *Machine) linkOf(a, b int) Link {
	if m.Hosts[a] == m.Hosts[b] {
		return m.Inside
	}
	return m.Between
}

func (s *simulation) at(time float64, stage stage, e event) {
	s.events++
	s.agenda = append(s.agenda, event{time, s.events, stage, e.actor, e.task})
	heap.Push(&s.agenda, nil)
}

// share returns when a host's cores have done some work.
func (s *simulation) share(host int, now, work float64) float64 {
	if s.Crowding == 1 {
		return now
	}
	return s.pool[host].use(now, work/s.cores[host])
}

func (s *simulation) compute(rank int, now, work float64) float64 {
	return max(s.core[rank].use(now, work), s.share(s.Hosts[rank], now, work))
}

func (s *simulation) move(now float64, send, recv event) {
	from, to := send.actor.rank, recv.actor.rank
	link := s.linkOf(from, to)
	wire := send.task.bytes / link.Bandwidth * 1e9
	var end float64
	if a, b := s.Hosts[from], s.Hosts[to]; a == b {
		end = max(s.ranks[from].out.use(now, wire), s.ranks[to].in.use(now, wire), s.share(a, now, wire))
	} else {
		end = max(s.hosts[a].out.use(now, wire), s.hosts[b].in.use(now, wire))
	}
	s.at(end, finished, send)
	s.at(end+float64(link.Latency)+(s.Crowding-1)*turnTime, arrived, recv)
}

func (s *simulation) begin(now float64, a *actor) {
	if len(a.tasks) == 0 {
		return
	}
	t := &a.tasks[0]
	a.tasks = a.tasks[1:]
	a.pending++
	if t.peer == local {
		s.at(s.compute(a.rank, now, float64(t.work)), begun, event{actor: a, task: t})
	} else {
		s.at(s.compute(a.rank, now, float64(s.linkOf(a.rank, int(t.peer)).Overhead)), begun, event{actor: a, task: t})
	}
}

func (s *simulation) match(e event) {
	key := routeOf(e.actor.rank, int(e.task.peer), e.task.sends, e.actor.channel)
	queue := s.waiting[key]
	if len(queue) == 0 || queue[0].task.sends == e.task.sends {
		s.waiting[key] = append(queue, e)
		return
	}
	if s.waiting[key] = queue[1:]; len(queue) == 1 {
		delete(s.waiting, key)
	}
	if e.task.sends {
		s.move(e.time, e, queue[0])
	} else {
		s.move(e.time, queue[0], e)
	}
}

func (s *simulation) handle(e event) {
	a := e.actor
	if next := a.next; next != nil && e.stage == begun && e.task.last {
		a.next = nil
		s.begin(e.time, next)
	}
	switch {
	case e.stage == begun && e.task.peer != local:
		s.match(e)
		if !e.task.last {
			s.begin(e.time, a)
		}
	case e.stage == arrived && e.task.work > 0:
		s.at(s.compute(a.rank, e.time, float64(e.task.work)), finished, e)
	default:
		if a.pending--; a.pending == 0 {
			s.begin(e.time, a)
		}
	}
}

// simulate returns when the last rank finishes, or the first time past limit.
func simulate(a Algorithm, c Call, m *Machine, limit float64) (now float64) {
	n, hosts := len(m.Hosts), slices.Max(m.Hosts)+1
	s := &simulation{
		Machine: m, ranks: make([]ports, n), hosts: make([]ports, hosts), core: make([]resource, n),
		pool: make([]resource, hosts), cores: make([]float64, hosts), waiting: map[route][]event{},
	}
	for c.Rank = range n {
		s.cores[m.Hosts[c.Rank]] += 1 / m.Crowding
		s.begin(0, actorsOf(&c, Build(a, &c, m))[0])
	}
	for len(s.agenda) > 0 && now <= limit {
		e := s.agenda[0]
		heap.Pop(&s.agenda)
		now = e.time
		s.handle(e)
	}
	return now
}

// lowerBound is a time that simulate cannot beat: the longest that one of a few
// ranks would take if its peers were always ready and it had every port to itself.
func lowerBound(a Algorithm, c Call, m *Machine) (bound float64) {
	n := len(m.Hosts)
	for _, c.Rank = range []int{0, c.Root, n / 2, n - 1} {
		for _, actor := range actorsOf(&c, Build(a, &c, m)) {
			var now, end float64
			var inside, between ports
			for _, t := range actor.tasks {
				if t.peer == local {
					now += float64(t.work)
				} else {
					link, p := m.linkOf(c.Rank, int(t.peer)), &between
					if m.Hosts[c.Rank] == m.Hosts[t.peer] {
						p = &inside
					}
					now += float64(link.Overhead)
					if wire := t.bytes / link.Bandwidth * 1e9; t.sends {
						end = max(end, p.out.use(now, wire))
					} else {
						end = max(end, p.in.use(now, wire)+float64(link.Latency)+float64(t.work))
					}
				}
				if t.last {
					now = max(now, end)
				}
			}
			bound = max(bound, now)
		}
	}
	return bound
}
