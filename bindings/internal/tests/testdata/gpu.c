/* A test of the stream argument, which uses CUDA's driver as another library would. */
#include "check.h"

#include <cuda.h>

enum { COUNT = 100000 };

static void reduce_on_a_stream(tagwireComm_t comm, int r) {
  CUdevice device;
  CUcontext context;
  CUstream stream;
  CUdeviceptr data;
  float *host;
  CHECK(!cuInit(0) && !cuDeviceGet(&device, 0) && !cuDevicePrimaryCtxRetain(&context, device) && !cuCtxPushCurrent(context));
  CHECK(!cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) && !cuMemAlloc(&data, COUNT * sizeof(float)));
  CHECK(!cuMemHostAlloc((void **)&host, COUNT * sizeof(float), 0));
  for (int i = 0; i < COUNT; i++) host[i] = (float)(i + r);

  /* Nothing synchronises between these three. */
  CHECK(!cuMemcpyHtoDAsync(data, host, COUNT * sizeof(float), stream));
  OK(tagwireAllReduce((void *)data, (void *)data, COUNT, tagwireFloat32, tagwireSum, comm, stream, NULL));
  CHECK(!cuMemcpyDtoHAsync(host, data, COUNT * sizeof(float), stream));

  CHECK(!cuStreamSynchronize(stream));
  for (int i = 0; i < COUNT; i++) CHECK(host[i] == (float)(3 * i + 3));
  FAILS(tagwireSend(&r, 1, tagwireInt32, 0, 0, comm, stream, NULL), tagwireInvalidArgument, "TAGWIRE_HOST");
}

int main(void) { three_ranks(reduce_on_a_stream); }
