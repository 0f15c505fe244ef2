// Package nvml reads the machine's GPUs and their links from NVIDIA's management
// library, which it loads at run time. That makes no CUDA context.
//
// NVML ignores CUDA_VISIBLE_DEVICES and has an order of its own, so match its GPUs to
// CUDA's by UUID.
package nvml
