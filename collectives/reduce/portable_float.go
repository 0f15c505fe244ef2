package reduce

type float interface{ float32 | float64 }

func floatArithmetic[T float]() arithmetic {
	return arithmetic{
		kernels: [opLimit]Kernel{
			Sum:  sumFloats[T],
			Prod: prodFloats[T],
			Min:  minFloats[T],
			Max:  maxFloats[T],
		},
		divide: divideFloats[T],
	}
}

func sumFloats[T float](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		store(&z[i], x[i]+y[i])
	}
}

func prodFloats[T float](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		store(&z[i], x[i]*y[i])
	}
}

func minFloats[T float](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		store(&z[i], min(x[i], y[i]))
	}
}

func maxFloats[T float](dst, a, b []byte) {
	z, x, y := operands[T](dst, a, b)
	for i := range z {
		store(&z[i], max(x[i], y[i]))
	}
}

func divideFloats[T float](data []byte, n int) {
	z := view[T](data)
	for i := range z {
		store(&z[i], z[i]/T(n))
	}
}
