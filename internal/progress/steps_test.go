//go:build !race

package progress

// Flaws that a system can be given, to show that the search finds them.
const (
	noLookAfterArm       = "Arm does not check at the ring again"
	noLookAfterListening = "fallAsleep does not check for a Wake"
	noAttach             = "fallAsleep does not attach"
	noTimerOnHeat        = "addHot sets no timer"
	noUnpark             = "Notify wakes nobody"
	noChain              = "a goroutine that resumes does not wake the next"
	briefForGood         = "nothing ends a brief park"
	postLetsSleep        = "Post does not wake the engine"
	sleepsOnTask         = "fallAsleep does not check for a task"
	armTwice             = "a source that declined is armed again without a poll"
	sendForgetsRefusal   = "one frame's success hides the refusal of another"
)

// step does one step of a thread. A step is named after the code that it stands
// for, and goes from one access that another thread can see to the next. One whose
// name ends in a question mark depends on time, and is tried with both answers.
func (y system) step(s *state, thread int8, step string, yes bool) {
	switch step {
	case "Lock":
		s.holder = thread
	case "Unlock":
		s.holder = nobody
	default:
		if !y.callerStep(s, thread, step, yes) && !y.backgroundStep(s, step, yes) &&
			!y.sourceStep(s, thread, step) && !taskStep(s, thread, step) && !y.remoteStep(s, step) {
			panic("no such step: " + step)
		}
	}
}

// callerStep follows wait.go, park.go and wake.go.
func (y system) callerStep(s *state, me int8, step string, yes bool) bool {
	switch step {
	case "call":
		if y.sends && me == second && !y.send(s) { // Session.StartSend
			s.blocked = true
			y.addHot(s)
		}
		s.then(me, "Wait?")
	case "Wait?": // is the poller late?
		switch {
		case y.satisfied(s, me):
			s.then(me, "wakeNextPoller? Unlock")
		case !s.waking() && (s.poller == nobody || s.away && yes):
			s.poller, s.polled, s.away = me, true, false
			s.then(me, "turn runTasks pause?")
		default:
			park(s, me)
		}
	case "pause?": // does the poller make way for other goroutines?
		if y.satisfied(s, me) || s.waking() {
			y.endSpin(s, me, false)
		} else {
			s.away = yes
			s.then(me, "Unlock Lock spin?")
		}
	case "spin?":
		y.endSpin(s, me, yes)
	case "sleep":
		s.then(me, "Lock endPark")
	case "endPark":
		if other := 1 - me; s.place[me] == signalled && s.place[other] == unsignalled && y.flaw != noChain {
			s.place[other], s.wakeup[other] = signalled, true
		}
		s.place[me], s.wakeup[me], s.brief[me], s.wasParked[me] = running, false, false, true
		s.then(me, "Wait?")
	case "wakeNextPoller?": // is the other waiter young?
		switch other := 1 - me; {
		case s.place[other] != parked || s.poller != nobody || s.asleep:
		case yes:
			unpark(s, other)
		case s.wasParked[me]:
			handOff(s)
		}
		s.wasParked[me] = false
	default:
		return false
	}
	return true
}

// endSpin ends a caller's turn, after which it may take another.
func (y system) endSpin(s *state, me int8, again bool) {
	if s.poller == me {
		s.poller, s.away = nobody, false
	}
	if again || y.satisfied(s, me) {
		s.then(me, "Wait?")
	} else {
		park(s, me)
	}
}

func park(s *state, me int8) {
	s.place[me], s.brief[me] = parked, !s.wasParked[me] && !s.asleep && (s.waking() || s.away)
	if !s.waking() {
		handOff(s)
	}
	s.then(me, "Unlock sleep")
}

func unpark(s *state, caller int8) {
	if s.waking() {
		s.place[caller] = unsignalled
	} else {
		s.place[caller], s.wakeup[caller] = signalled, true
	}
}

func (y system) endBriefParks(s *state) {
	for caller := range int8(2) {
		if s.place[caller] == parked && s.brief[caller] && y.flaw != briefForGood {
			unpark(s, caller)
		}
	}
}

// backgroundStep follows background.go, and spin with no waiter.
func (y system) backgroundStep(s *state, step string, yes bool) bool {
	switch step {
	case "serve":
		if s.wasAsleep = s.asleep; s.asleep {
			s.asleep, s.polled = false, false
		}
		y.collectEvents(s)
		s.then(background, "bg.spin serve.loop")
		if s.ticked && !s.polled && s.waking() {
			s.then(background, "turn runTasks")
		}
	case "bg.spin":
		if s.poller == nobody && !s.waking() {
			s.then(background, "turn runTasks bg.spin.pause?")
		}
	case "bg.spin.pause?":
		y.endBriefParks(s)
		if yes && s.progressed && !s.polled && !s.waking() {
			s.then(background, "Unlock Lock bg.spin.again?")
		} else {
			s.progressed = false
		}
	case "bg.spin.again?":
		if s.progressed = yes && s.poller == nobody; s.progressed {
			s.then(background, "bg.spin")
		}
	case "serve.loop":
		switch {
		case s.poller == nobody && !s.polled:
			s.used = false
			s.then(background, "armIdle fallAsleep")
		default:
			s.then(background, "serve.tick")
		}
	case "serve.tick":
		s.then(background, "serve.end")
		if s.ticked {
			y.endBriefParks(s)
			s.polled = s.poller != nobody
			s.then(background, "armIdle")
		}
	case "fallAsleep":
		if s.hot || s.queued && y.flaw != sleepsOnTask {
			s.then(background, "serve.again")
		} else {
			s.listening = true
			s.then(background, "woken.any.Load")
		}
	case "serve.again":
		if s.waking() {
			s.then(background, "serve.tick")
		} else {
			s.then(background, "Unlock Lock bg.spin serve.loop") // yieldLock
		}
	case "woken.any.Load":
		if s.woken && y.flaw != noLookAfterListening {
			s.then(background, "serve.again")
			break
		}
		y.endBriefParks(s)
		s.asleep, s.timer, s.attached = true, false, y.flaw != noAttach
		s.ticked, s.wasAsleep, s.holder = false, false, nobody
	case "serve.end":
		s.timer = s.timer || s.ticked || s.wasAsleep
		s.ticked, s.wasAsleep, s.holder = false, false, nobody
	default:
		return false
	}
	return true
}

// sourceStep follows source.go, and the source into ring.Port.
func (y system) sourceStep(s *state, me int8, step string) bool {
	switch step {
	case "turn":
		if s.woken { // collectWakes
			s.woken, s.mustPoll = false, true
			y.addHot(s)
		}
		if s.hot {
			s.mustPoll = false
			s.then(me, "Session.pump Port.Poll")
		} else {
			y.collectEvents(s)
		}
	case "Session.pump":
		if s.blocked && y.send(s) {
			s.blocked = false
			y.notify(s, me)
		}
	case "Port.Poll":
		if s.armed {
			s.armed, s.wantsFrame, s.wantsRoom = false, false, false
		}
		if s.delivered < s.published {
			s.delivered++
			y.notify(s, me)
		}
	case "armIdle":
		if s.hot && !s.used && !s.mustPoll {
			s.armed, s.wantsFrame = true, true // Port.Arm
			s.then(me, "consumer.pending")
		}
		s.used = false
	case "consumer.pending":
		switch {
		case s.delivered < s.published && y.flaw != noLookAfterArm:
			s.mustPoll = y.flaw != armTwice
		case s.refused:
			s.wantsRoom = true
			s.then(me, "producer.arm")
		default:
			s.hot = false
		}
	case "producer.arm":
		if s.consumed == s.refusedAt {
			s.hot = false
		} else {
			s.refused, s.refusedAt, s.mustPoll = false, 0, y.flaw != armTwice
		}
	default:
		return false
	}
	return true
}

// taskStep follows tasks.go. A task runs while the lock is free, so it may post another.
func taskStep(s *state, me int8, step string) bool {
	switch step {
	case "runTasks":
		if s.queued && !s.inTask {
			s.queued, s.inTask = false, true
			s.then(me, "Unlock Lock runTasks.end")
		}
	case "runTasks.end":
		s.inTask, s.progressed = false, s.progressed || me == background
	default:
		return false
	}
	return true
}

// post stands for Post, by a goroutine that does not go on to poll.
func (y system) post(s *state) {
	s.posted++
	s.queued = true
	if s.asleep && y.flaw != postLetsSleep {
		s.asleep, s.timer = false, true
		handOff(s)
	}
}

func handOff(s *state) {
	if s.poller == nobody && !s.asleep {
		s.polled, s.kicked = false, true
	}
}

// send stands for Port.Send.
func (y system) send(s *state) bool {
	if s.head-s.consumed == ringSlots {
		s.refused, s.refusedAt, s.wantsRoom = true, s.consumed, s.wantsRoom || s.armed
		return false
	}
	s.head++
	s.refused = s.refused && y.flaw != sendForgetsRefusal
	return true
}

// notify follows a poll that got something done.
func (y system) notify(s *state, me int8) {
	s.used, s.progressed = true, s.progressed || me == background
	for caller := range int8(2) {
		if s.place[caller] == parked && y.satisfied(s, caller) && y.flaw != noUnpark {
			unpark(s, caller)
		}
	}
}

func (y system) addHot(s *state) {
	s.used, s.hot = true, true
	if s.asleep {
		s.asleep, s.timer = false, y.flaw != noTimerOnHeat
	}
}

func (y system) collectEvents(s *state) {
	if s.event {
		s.event, s.mustPoll = false, true
		y.addHot(s)
	}
}

// remoteStep follows the peer from its change to a ring to the engine's Wake.
func (y system) remoteStep(s *state, step string) bool {
	take := func(flag *bool, next string) {
		if *flag {
			*flag = false
			s.then(remote, next)
		}
	}
	switch step {
	case "wantsFrame.take":
		take(&s.wantsFrame, "doorbell")
	case "wantsRoom.take":
		take(&s.wantsRoom, "doorbell")
	case "doorbell":
		if y.descriptor {
			s.event = true
		} else {
			s.woken = true
			s.then(remote, "listening.Swap")
		}
	case "listening.Swap":
		take(&s.listening, "kick")
	case "kick":
		s.kicked = true
	default:
		return false
	}
	return true
}
