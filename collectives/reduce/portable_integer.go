package reduce

type (
	signed   interface{ int8 | int16 | int32 | int64 }
	unsigned interface {
		uint8 | uint16 | uint32 | uint64
	}
	integer interface{ signed | unsigned }
)

func integerArithmetic[T integer](divide divider) arithmetic {
	return arithmetic{
		kernels: [opLimit]Kernel{
			Sum:  sumIntegers[T],
			Prod: prodIntegers[T],
			Min:  minIntegers[T],
			Max:  maxIntegers[T],
			And:  andIntegers[T],
			Or:   orIntegers[T],
			Xor:  xorIntegers[T],
		},
		divide: divide,
	}
}

func sumIntegers[T integer](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		z[i] = x[i] + y[i]
	}
}

func prodIntegers[T integer](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		z[i] = x[i] * y[i]
	}
}

func minIntegers[T integer](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		z[i] = min(x[i], y[i])
	}
}

func maxIntegers[T integer](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		z[i] = max(x[i], y[i])
	}
}

func andIntegers[T integer](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		z[i] = x[i] & y[i]
	}
}

func orIntegers[T integer](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		z[i] = x[i] | y[i]
	}
}

func xorIntegers[T integer](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		z[i] = x[i] ^ y[i]
	}
}

func divideSigned[T signed](data []byte, n int) {
	z := view[T](data)
	for i := range z {
		z[i] = T(int64(z[i]) / int64(n))
	}
}

func divideUnsigned[T unsigned](data []byte, n int) {
	z := view[T](data)
	for i := range z {
		z[i] = T(uint64(z[i]) / uint64(n))
	}
}
