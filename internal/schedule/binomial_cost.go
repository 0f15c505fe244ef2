package schedule

// level is the round in which subtrees with d leaves meet.
func (m *model) level(d int) traffic {
	f := fold(m.n, m.root)
	if d == 0 {
		return m.folds()
	}
	top := f.leaf(m.root)
	return m.traffic(oneWay, f.across(d, func(leaf int) bool { return (leaf^top)&(2*d-1) == d }))
}

// treeCost is the longest path up the tree, or down it. The message for a subtree
// has whole bytes, and block more for each of its ranks. A parent goes on to its next
// child while a message is in flight, unless it has to reduce the message.
func (m *model) treeCost(whole, block int64, t transfer) nanos {
	f := fold(m.n, m.root)
	levels := make([]traffic, log2(f.leaves)+1)
	for i := range levels {
		levels[i] = m.level(1 << i / 2)
	}
	// path is the time of the subtree that head has at a level.
	var path func(head, level int) nanos
	path = func(head, level int) nanos {
		if level < 0 || level == 0 && !f.paired(head) {
			return 0
		}
		child, ranks := head^1, 1
		if d := 1 << level / 2; d > 0 {
			from, to := f.under(f.leaf(head)^d, d)
			child, ranks = f.holder(f.leaf(head)^d), to-from
		}
		l := m.link(head, child)
		busy := m.occupancy(levels[level], head, child, whole+int64(ranks)*block, t)
		rest, below := path(head, level-1), path(child, level-1)
		if t == reducing {
			return busy + l.latency + max(rest, below)
		}
		if m.call.Kind == Gather { // all the receives have begun
			rest -= l.overhead
		}
		return busy + max(rest, l.latency+below)
	}
	return path(m.root, len(levels)-1)
}

func binomialAllReduceCost(m *model, bytes int64) nanos {
	return m.check() + m.treeCost(bytes, 0, reducing) + m.treeCost(bytes, 0, plain)
}

func binomialReduceCost(m *model, bytes int64) nanos {
	return m.check() + m.segmented(min(m.n-2, 1), bytes, func(bytes int64) nanos { return m.treeCost(bytes, 0, reducing) })
}

func binomialBroadcastCost(m *model, bytes int64) nanos {
	return m.check() + m.treeCost(bytes, 0, plain)
}

func binomialBlocksCost(m *model, bytes int64) nanos { return m.check() + m.treeCost(0, bytes, plain) }
