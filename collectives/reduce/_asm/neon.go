package main

import (
	"bytes"
	"fmt"
	"strings"
)

// A neonOp is an instruction on three 128-bit registers. Go's assembler lacks
// the ones used here, and avo knows only amd64, so they are encoded by hand.
type neonOp struct {
	name string
	bits uint32
}

var (
	fadd  = neonOp{"FADD", 0x4e20d400}
	fmul  = neonOp{"FMUL", 0x6e20dc00}
	fmin  = neonOp{"FMIN", 0x4ea0f400}
	fmax  = neonOp{"FMAX", 0x4e20f400}
	fcmeq = neonOp{"FCMEQ", 0x4e20e400}
	orn   = neonOp{"ORN", 0x4ee01c00}
)

// A shape is the division of a register into lanes.
type shape struct {
	name string
	bits uint32
}

var (
	singles  = shape{"4S", 0}
	doubles  = shape{"2D", 1 << 22}
	allBytes = shape{"16B", 0}
)

const neonWidth = 16

// encode returns the line that sets register d to n op m.
func (op neonOp) encode(s shape, d, n, m uint32) string {
	return fmt.Sprintf("\tWORD $%#08x // %s V%d.%s, V%d.%[4]s, V%[6]d.%[4]s\n",
		op.bits|s.bits|m<<16|n<<5|d, op.name, d, s.name, n, m)
}

// neonKernels returns the assembly for arm64, and what it holds.
func neonKernels() ([]byte, list) {
	out, l := bytes.NewBufferString(header+"#include \"textflag.h\"\n"), list{name: "neon"}
	for _, t := range []struct {
		name  string
		lanes shape
	}{{"Float32", singles}, {"Float64", doubles}} {
		for _, op := range []struct {
			name string
			in   neonOp
		}{{"Sum", fadd}, {"Prod", fmul}, {"Min", fmin}, {"Max", fmax}} {
			r := routine{strings.ToLower(op.name) + t.name + "NEON", op.name, []string{t.name}, neonWidth}
			l.routines = append(l.routines, r)

			fmt.Fprintf(out, "\n// func %s%s\nTEXT ·%[1]s(SB), NOSPLIT, $0-72\n", r.name, r.signature())
			fmt.Fprint(out, "\tMOVD dst_base+0(FP), R0\n\tMOVD a_base+24(FP), R1\n\tMOVD b_base+48(FP), R2\n")
			fmt.Fprint(out, "\tMOVD dst_len+8(FP), R3\n")
			neonPass(out, "unrolled", "single", unroll, op.in, t.lanes)
			neonPass(out, "single", "done", 1, op.in, t.lanes)
			fmt.Fprint(out, "\ndone:\n\tRET\n")
		}
	}
	return out.Bytes(), l
}

// neonPass writes a loop that takes some vectors a turn while so many are left.
func neonPass(out *bytes.Buffer, name, next string, vectors uint32, op neonOp, lanes shape) {
	const x, y = 0, unroll // the first register of each operand
	registers := func(first uint32) string {
		names := make([]string, vectors)
		for i := range vectors {
			names[i] = fmt.Sprintf("V%d.B16", first+i)
		}
		return "[" + strings.Join(names, ", ") + "]"
	}
	step := vectors * neonWidth

	fmt.Fprintf(out, "\n%s:\n\tCMP $%d, R3\n\tBLO %s\n", name, step, next)
	fmt.Fprintf(out, "\tVLD1.P %d(R1), %s\n\tVLD1.P %[1]d(R2), %[3]s\n", step, registers(x), registers(y))
	for i := range vectors {
		// A NaN is unequal to itself, which sets every bit of it.
		out.WriteString(op.encode(lanes, x+i, x+i, y+i))
		out.WriteString(fcmeq.encode(lanes, y+i, x+i, x+i))
		out.WriteString(orn.encode(allBytes, x+i, x+i, y+i))
	}
	fmt.Fprintf(out, "\tVST1.P %s, %d(R0)\n\tSUB $%[2]d, R3\n\tB %s\n", registers(x), step, name)
}
