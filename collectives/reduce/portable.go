package reduce

// portable is the suite in plain Go. It serves where there are no vector
// kernels, and finishes the elements that do not fill a vector.
var portable = suite{
	Int8:     integerArithmetic[int8](divideSigned[int8]),
	Int16:    integerArithmetic[int16](divideSigned[int16]),
	Int32:    integerArithmetic[int32](divideSigned[int32]),
	Int64:    integerArithmetic[int64](divideSigned[int64]),
	Uint8:    integerArithmetic[uint8](divideUnsigned[uint8]),
	Uint16:   integerArithmetic[uint16](divideUnsigned[uint16]),
	Uint32:   integerArithmetic[uint32](divideUnsigned[uint32]),
	Uint64:   integerArithmetic[uint64](divideUnsigned[uint64]),
	Float16:  halfFormat(Float16).arithmetic(),
	BFloat16: halfFormat(BFloat16).arithmetic(),
	Float32:  floatArithmetic[float32](),
	Float64:  floatArithmetic[float64](),
}
