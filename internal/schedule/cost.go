package schedule

// nanos is an estimated time.
type nanos int64

// A model estimates costs by counting rounds and bytes.
type model struct{ n, log, bytes, round nanos }

func newModel(c *Call, m *Machine) *model {
	n := len(m.Hosts)
	bytes := c.Count * c.ElemSize
	if c.Kind == AllGatherV {
		bytes = sum(c.DstCounts) * c.ElemSize / n
	}
	return &model{nanos(n), nanos(log2(2*n - 1)), nanos(bytes / 10), 400}
}

func onlyChoice(*model) nanos { return 0 }

func doublingAllReduceCost(m *model) nanos { return m.log * (m.round + 2*m.bytes) }
func doublingAllGatherCost(m *model) nanos { return m.log*m.round + m.n*m.bytes }
func disseminationCost(m *model) nanos     { return m.log * m.round }
func binomialAllReduceCost(m *model) nanos { return 2 * binomialReduceCost(m) }
func binomialReduceCost(m *model) nanos    { return m.log * (m.round + m.bytes) }
func binomialBroadcastCost(m *model) nanos { return binomialReduceCost(m) }
func binomialBlocksCost(m *model) nanos    { return doublingAllGatherCost(m) }
func linearCost(m *model) nanos            { return m.round + m.n*(m.round/4+m.bytes) }
func ringAllReduceCost(m *model) nanos     { return 2 * (m.n - 1) * (m.round + m.bytes/m.n) }
func ringReduceScatterCost(m *model) nanos { return ringAllGatherCost(m) }
func ringAllGatherCost(m *model) nanos     { return (m.n - 1) * (m.round + m.bytes) }
func chainCost(m *model) nanos             { return 8*m.n*m.round + 2*m.bytes }
func meshAllReduceCost(m *model) nanos     { return m.n*m.round + 3*m.bytes }
func meshReduceScatterCost(m *model) nanos { return m.n * (m.round/2 + 2*m.bytes) }
func meshAllGatherCost(m *model) nanos     { return m.n * (m.round/2 + m.bytes) }
func meshAllToAllCost(m *model) nanos      { return meshAllGatherCost(m) }
