// The project's CUDA source, compiled for the host.
#include "kernels.h"

#define __global__
#define __device__

static thread_local struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

#include "kernels.cu"

extern "C" run_grid run_on_host;

void run_on_host(kernel *k, unsigned blocks, unsigned threads, const uint64_t arguments[ARGUMENTS]) {
	gridDim.x = blocks;
	blockDim.x = threads;
	for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
		for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++)
			k(arguments[0], arguments[1], arguments[2], arguments[3]);
}
