package schedule

// Dissemination: in round k each rank signals the one 2^k after it.
//
//	Barrier  log n rounds of one empty message
var dissemination = methods{
	Barrier: {build: disseminationBarrier, cost: disseminationCost},
}

func disseminationBarrier(g group) {
	g.checked = true
	for d := 1; d < g.n; d *= 2 {
		g.send(g.ahead(d), Span{})
		g.recv(g.ahead(-d), Span{})
		g.wait()
	}
}

func disseminationCost(m *model, _ int64) (cost nanos) {
	for d := 1; d < m.n; d *= 2 {
		cost += m.round(m.shift(d), 0, plain)
	}
	return cost
}
