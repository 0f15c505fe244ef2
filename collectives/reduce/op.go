package reduce

import "strconv"

// An Op is a way to combine two elements. The zero Op is none.
type Op uint8

// The numbers of the operators go on the wire. And, Or and Xor are bitwise, and
// apply to integers alone.
const (
	Sum Op = iota + 1
	Prod
	Min
	Max
	And
	Or
	Xor

	opLimit
)

var opNames = [opLimit]string{Sum: "sum", Prod: "prod", Min: "min", Max: "max", And: "and", Or: "or", Xor: "xor"}

// String returns the name of op, or its number if it has none.
func (op Op) String() string {
	if op == 0 || op >= opLimit {
		return "Op(" + strconv.Itoa(int(op)) + ")"
	}
	return opNames[op]
}
