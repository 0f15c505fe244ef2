// Package kernels holds the GPU's forms of package reduce, which give the same bits.
//
// They are written in kernels.cu and committed as [PTX], which the driver compiles for
// the device at hand, so building needs no CUDA toolkit. The package calls no driver:
// it says what to launch, and its caller does so. Before a [Kernel] first touches a
// user's data, the caller runs its [Trial], which compares it with the processor.
package kernels
