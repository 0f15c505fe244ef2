// Contexts, each thread's stack of them, and peer access.
#include "cuda_driver.h"

struct CUctx_st contexts[MAX_CONTEXTS];
static int context_count = MAX_GPUS;

static _Thread_local CUcontext stack[16];
static _Thread_local unsigned depth;

static CUresult check(CUcontext context) {
	uintptr_t offset = (uintptr_t)context - (uintptr_t)contexts;
	if (offset >= sizeof contexts || offset % sizeof *context)
		return VIOLATION(CUDA_ERROR_INVALID_CONTEXT, "%p is no context", (void *)context);
	if (!context->retained)
		return VIOLATION(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been released");
	return CUDA_SUCCESS;
}

CUresult current(CUcontext *context) {
	if (!depth)
		return VIOLATION(CUDA_ERROR_INVALID_CONTEXT, "the thread has no context");
	return check(*context = stack[depth - 1]);
}

CUresult health(CUcontext context) { return machine->gpus[context->gpu].lost ? LOST : context->error; }

static CUresult activate(CUcontext context, int gpu) {
	if (machine->gpus[gpu].lost)
		return LOST;
	if (machine->gpus[gpu].full)
		return CUDA_ERROR_OUT_OF_MEMORY;
	*context = (struct CUctx_st){.gpu = gpu, .flags = context->flags};
	context->legacy = new_stream(context, CU_STREAM_DEFAULT);
	self->contexts++;
	return CUDA_SUCCESS;
}

static CUresult push(CUcontext context) {
	TRY(check(context));
	if (depth == LENGTH(stack))
		return VIOLATION(CUDA_ERROR_OUT_OF_MEMORY, "contexts are pushed and not popped");
	stack[depth++] = context;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
	ENTER;
	int gpu;
	TRY(gpu_of(device, &gpu));
	NEED(context);
	if (!contexts[gpu].retained)
		TRY(activate(&contexts[gpu], gpu));
	contexts[gpu].retained++;
	*context = &contexts[gpu];
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
	ENTER;
	int gpu;
	TRY(gpu_of(device, &gpu));
	TRY(check(&contexts[gpu]));
	if (!--contexts[gpu].retained)
		self->contexts--;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
	ENTER;
	int gpu;
	TRY(gpu_of(device, &gpu));
	NEED(flags && active);
	*flags = contexts[gpu].flags;
	*active = contexts[gpu].retained > 0;
	return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, unsigned, CUdevice device) {
	ENTER;
	int gpu;
	TRY(gpu_of(device, &gpu));
	NEED(context);
	if (context_count == MAX_CONTEXTS)
		return CUDA_ERROR_OUT_OF_MEMORY;
	TRY(activate(&contexts[context_count], gpu));
	*context = &contexts[context_count++];
	(*context)->retained = 1;
	return push(*context);
}

CUresult cuCtxPushCurrent(CUcontext context) {
	ENTER;
	return push(context);
}

CUresult cuCtxPopCurrent(CUcontext *context) {
	ENTER;
	if (!depth)
		return VIOLATION(CUDA_ERROR_INVALID_CONTEXT, "the thread has no context");
	depth--;
	if (context)
		*context = stack[depth];
	return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
	ENTER;
	if (context)
		TRY(check(context));
	if (depth)
		depth--;
	return context ? push(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
	ENTER;
	NEED(context);
	*context = depth ? stack[depth - 1] : NULL;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
	ENTER;
	NEED(device);
	if (!depth)
		return CUDA_ERROR_INVALID_CONTEXT; // a fair way to ask whether there is one
	*device = ordinal_of(stack[depth - 1]->gpu);
	return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
	ENTER;
	CUcontext context;
	TRY(current(&context));
	return await_context(context);
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
	ENTER_CONTEXT;
	TRY(check(peer));
	TRY(health(peer));
	NEED(flags == 0);
	if (!can_peer(context->gpu, peer->gpu))
		return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
	if (context->peers[peer - contexts])
		return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
	context->peers[peer - contexts] = true;
	return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
	ENTER_CONTEXT;
	TRY(check(peer));
	if (!context->peers[peer - contexts])
		return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
	context->peers[peer - contexts] = false;
	return CUDA_SUCCESS;
}
