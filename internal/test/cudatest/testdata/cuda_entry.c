// What every call goes through, and the handles that calls give out.
#include "cuda_driver.h"

#include <sys/mman.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
struct process *self;
_Thread_local const char *calling;

CUresult enter(const char *function) {
	pass_gate(function);
	pthread_mutex_lock(&lock);
	calling = function;
	TRY(count_call(function));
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
