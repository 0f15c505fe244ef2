// Device memory. Its addresses come from an arena that nothing is ever mapped in, lowest
// first, so the host faults on them and a freed one is the next to be used.
#include "cuda_driver.h"

#include <sys/mman.h>

enum {
	ARENA_BLOCKS = 1 << 15,
	IDS_SIZE = GRAINS * sizeof(counter),
	RUBBISH = 0xa5,
	RUBBISH_SIZE = 64 << 10, // filling all of a large allocation would be slow
};

static CUdeviceptr arena;
static bool reserved[ARENA_BLOCKS];
static struct block *shared_blocks;

static size_t units(size_t size, size_t unit) { return (size + unit - 1) / unit; }

// take marks the first n free entries in a row, and returns where they begin, or -1.
static long take(bool *taken, size_t length, size_t n) {
	for (size_t i = 0, run = 0; i < length; i++) {
		run = taken[i] ? 0 : run + 1;
		if (run == n) {
			memset(taken + i + 1 - n, true, n);
			return i + 1 - n;
		}
	}
	return -1;
}

bool open_arena(void) {
	void *start = mmap(NULL, (ARENA_BLOCKS + 1) * BLOCK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	arena = units((uintptr_t)start, BLOCK_SIZE) * BLOCK_SIZE;
	return start != MAP_FAILED;
}

bool in_arena(CUdeviceptr address) { return address - arena < ARENA_BLOCKS * BLOCK_SIZE; }

CUdeviceptr reserve(size_t size) {
	long first = take(reserved, ARENA_BLOCKS, size / BLOCK_SIZE);
	return first < 0 ? 0 : arena + first * BLOCK_SIZE;
}

void unreserve(CUdeviceptr address, size_t size) {
	memset(reserved + (address - arena) / BLOCK_SIZE, false, size / BLOCK_SIZE);
}

// map_block takes over fd, even if it fails. If that is -1, it makes a new file.
struct block *map_block(int fd, size_t size, CUdeviceptr address) {
	bool ready = fd >= 0 || ((fd = memfd_create("gpu", MFD_CLOEXEC)) >= 0 && !ftruncate(fd, size + IDS_SIZE));
	char *bytes = ready && address ? mmap(NULL, size + IDS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
	if (bytes == MAP_FAILED) {
		close(fd);
		return NULL;
	}
	struct block *b = malloc(sizeof *b);
	*b = (struct block){.address = address, .size = size, .bytes = bytes, .ids = (counter *)(bytes + size), .fd = fd};
	return b;
}

void unmap_block(struct block *b) {
	munmap(b->bytes, b->size + IDS_SIZE);
	close(b->fd);
	free(b);
}

// place finds room for an allocation, and returns its block and its offset there.
static struct block *place(CUcontext context, bool small, size_t size, size_t *offset) {
	for (struct block *b = shared_blocks; small && b; b = b->next) {
		long first = b->shared_by == context ? take(b->taken, GRAINS, units(size, GRAIN)) : -1;
		if (first >= 0) {
			*offset = first * GRAIN;
			return b;
		}
	}
	size_t whole = units(size, BLOCK_SIZE) * BLOCK_SIZE;
	struct block *b = map_block(-1, whole, reserve(whole));
	if (b && small) {
		take(b->taken, GRAINS, units(size, GRAIN));
		b->shared_by = context;
		b->next = shared_blocks;
		shared_blocks = b;
	}
	*offset = 0;
	return b;
}

CUresult allocate(CUcontext context, enum region_kind kind, size_t size, CUdeviceptr *address) {
	NEED(address && size);
	if (size > GPU_MEMORY || machine->gpus[context->gpu].full)
		return CUDA_ERROR_OUT_OF_MEMORY;
	size_t offset;
	struct block *b = place(context, kind == DEVICE && size <= BLOCK_SIZE / 2, size, &offset);
	if (!b)
		return CUDA_ERROR_OUT_OF_MEMORY;
	b->regions++;
	char *bytes = b->bytes + offset;
	memset(bytes, RUBBISH, size < RUBBISH_SIZE ? size : RUBBISH_SIZE);
	memset(bytes + size, RUBBISH, -size % GRAIN);
	*address = b->address + offset;
	add_region((struct region){*address, size, bytes, kind, context, context->gpu, .block = b});
	return CUDA_SUCCESS;
}

void deallocate(struct region *r) {
	for (size_t i = r->size; i % GRAIN; i++) {
		if ((unsigned char)r->bytes[i] != RUBBISH) {
			violate(calling, "a kernel wrote past the end of %zu bytes", r->size);
			break;
		}
	}
	struct block *b = r->block;
	if (b->shared_by)
		memset(b->taken + (r->address - b->address) / GRAIN, false, units(r->size, GRAIN));
	remove_region(r);
	if (--b->regions)
		return;
	for (struct block **link = &shared_blocks; *link; link = &(*link)->next) {
		if (*link == b) {
			*link = b->next;
			break;
		}
	}
	unreserve(b->address, b->size);
	unmap_block(b);
}
