package schedule

import (
	"fmt"
	"strings"
)

// A Kind is a collective operation.
type Kind uint8

// The kinds. Their numbers go on the wire.
const (
	Barrier Kind = iota + 1
	AllReduce
	Reduce
	Broadcast
	AllGather
	ReduceScatter
	AllToAll
	Gather
	Scatter
	Scan
	AllGatherV
	AllToAllV
	GatherV
	ScatterV
	ReduceScatterV
	ExScan
	Exchange // with the neighbours in a grid; see [BuildExchange]
)

var kindNames = [...]string{
	Barrier: "Barrier", AllReduce: "AllReduce", Reduce: "Reduce", Broadcast: "Broadcast",
	AllGather: "AllGather", ReduceScatter: "ReduceScatter", AllToAll: "AllToAll",
	Gather: "Gather", Scatter: "Scatter", Scan: "Scan",
	AllGatherV: "AllGatherV", AllToAllV: "AllToAllV", GatherV: "GatherV", ScatterV: "ScatterV",
	ReduceScatterV: "ReduceScatterV", ExScan: "ExScan", Exchange: "Exchange",
}

// Kinds returns, in order, every kind that [Build] can plan. That is all but Exchange.
func Kinds() []Kind {
	var kinds []Kind
	for k := Barrier; k < Exchange; k++ {
		kinds = append(kinds, k)
	}
	return kinds
}

func (k Kind) String() string {
	if k < Barrier || int(k) >= len(kindNames) {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return kindNames[k]
}

// ParseKind returns the kind with a name, in any case. It also takes "bcast".
func ParseKind(name string) (Kind, error) {
	if strings.EqualFold(name, "bcast") {
		return Broadcast, nil
	}
	for _, k := range Kinds() {
		if strings.EqualFold(name, k.String()) {
			return k, nil
		}
	}
	return 0, fmt.Errorf("unknown collective %q: use one of %s", name, strings.Join(kindNames[Barrier:Exchange], ", "))
}

// Variable reports whether the blocks of a call may differ in length.
func (k Kind) Variable() bool { return k >= AllGatherV && k != ExScan }

// reduces reports whether the kind applies an operator.
func (k Kind) reduces() bool {
	return k == AllReduce || k == Reduce || k == ReduceScatter || k == ReduceScatterV || k == Scan || k == ExScan
}
