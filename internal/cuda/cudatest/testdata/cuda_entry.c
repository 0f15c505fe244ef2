// What every call goes through, and the calls that need no device.
#include "cuda_driver.h"

#include <sys/mman.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
struct process *self;
_Thread_local const char *calling;
_Thread_local bool in_host_function;

CUresult enter(const char *function) {
	pthread_mutex_lock(&lock);
	calling = function;
	TRY(count_call(function));
	if (in_host_function)
		return VIOLATION(CUDA_ERROR_NOT_PERMITTED, "called from a stream's host function");
	return self || !strcmp(function, "cuInit") ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

void leave(CUresult *) { pthread_mutex_unlock(&lock); }

// Handles point into one area, each just after a header that says what it is.
struct header {
	const void *handle;
	uint64_t kind;
};

static char *area;
static size_t area_used;

void *new_handle(enum handle_kind kind, size_t size) {
	const size_t area_size = (size_t)1 << 30;
	if (!area)
		area = mmap(NULL, area_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct header *h = (struct header *)(area + area_used);
	area_used += sizeof *h + (size + sizeof *h - 1) / sizeof *h * sizeof *h;
	if (area == MAP_FAILED || area_used > area_size)
		abort();
	*h = (struct header){h + 1, kind};
	return h + 1;
}

bool is_handle(const void *handle, enum handle_kind kind) {
	uintptr_t offset = (uintptr_t)handle - (uintptr_t)area;
	if (offset == 0 || offset >= area_used || offset % sizeof(struct header))
		return false;
	const struct header *h = (const struct header *)handle - 1;
	return h->handle == handle && h->kind == kind;
}

void destroy_handle(void *handle) { ((struct header *)handle - 1)->kind = DESTROYED; }

CUresult cuDriverGetVersion(int *version) {
	TRY(count_call(__func__));
	NEED(version);
	*version = CUDA_VERSION;
	return CUDA_SUCCESS;
}

#define RESULT(name, text) {CUDA_##name, "CUDA_" #name, text}

static const struct {
	CUresult result;
	const char *name, *text;
} results[] = {
	RESULT(SUCCESS, "no error"),
	RESULT(ERROR_INVALID_VALUE, "invalid argument"),
	RESULT(ERROR_OUT_OF_MEMORY, "out of memory"),
	RESULT(ERROR_NOT_INITIALIZED, "not initialized"),
	RESULT(ERROR_NO_DEVICE, "no device"),
	RESULT(ERROR_INVALID_DEVICE, "invalid device"),
	RESULT(ERROR_INVALID_CONTEXT, "invalid context"),
	RESULT(ERROR_MAP_FAILED, "mapping failed"),
	RESULT(ERROR_ECC_UNCORRECTABLE, "uncorrectable ECC error"),
	RESULT(ERROR_PEER_ACCESS_UNSUPPORTED, "these devices cannot be peers"),
	RESULT(ERROR_INVALID_PTX, "invalid PTX"),
	RESULT(ERROR_INVALID_HANDLE, "invalid handle"),
	RESULT(ERROR_NOT_FOUND, "name not found"),
	RESULT(ERROR_NOT_READY, "not ready"),
	RESULT(ERROR_ILLEGAL_ADDRESS, "illegal address"),
	RESULT(ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is on already"),
	RESULT(ERROR_PEER_ACCESS_NOT_ENABLED, "peer access is off"),
	RESULT(ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed"),
	RESULT(ERROR_HOST_MEMORY_ALREADY_REGISTERED, "registered already"),
	RESULT(ERROR_HOST_MEMORY_NOT_REGISTERED, "not registered"),
	RESULT(ERROR_LAUNCH_FAILED, "launch failed"),
	RESULT(ERROR_NOT_PERMITTED, "not permitted"),
	RESULT(ERROR_NOT_SUPPORTED, "not supported"),
	RESULT(ERROR_UNKNOWN, "unknown error"),
};

static CUresult describe(CUresult result, bool by_name, const char **description) {
	NEED(description);
	*description = NULL;
	for (size_t i = 0; i < LENGTH(results); i++)
		if (results[i].result == result)
			*description = by_name ? results[i].name : results[i].text;
	NEED(*description);
	return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char **name) { return describe(result, true, name); }
CUresult cuGetErrorString(CUresult result, const char **text) { return describe(result, false, text); }
