// The state that all processes of one machine share, through a file that the harness makes.
// state.go mirrors it.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof(array)[0])

enum { MAX_GPUS = 8 };
#define GPU_MEMORY ((uint64_t)16 << 30)

typedef _Atomic uint64_t counter;

struct gpu {
	unsigned char uuid[16];
	char name[48];            // the UUID as text
	uint64_t links[MAX_GPUS]; // NVLinks to each other GPU
	counter sent[MAX_GPUS];   // bytes to each by NVLink
	counter lost;
	counter lose_after; // the copy that brings this to zero loses the GPU
	counter full, stalled;
};

enum { GATE_OPEN, GATE_SHUT, GATE_WAITING };

// The calls from fail_from to fail_to return result. The key is a hash of the name.
struct function {
	counter key, calls, fail_from, fail_to, result;
	counter gate; // the next call turns GATE_SHUT into GATE_WAITING, and waits until that changes
};

// What a process holds. It is alive while it has a lock on the file's byte at its index.
struct process {
	counter pid;
	counter contexts, allocations, pinned, streams, events, modules, handles;
	counter device_bytes, pinned_bytes;
};

struct machine {
	char name[32];
	uint64_t count, to_switch, pcie_peers, capability;
	struct gpu gpus[MAX_GPUS];

	counter pcie_bytes, local_bytes, pageable_copies, launches, peak_handles;

	struct function functions[256];

	counter process_count;
	struct process processes[1024];

	counter violations, violations_taken;
	char violation[32][256];

	counter imports_used; // no entry from here on has ever been taken
	counter imports[8192]; // see ipc.c
};

_Static_assert(sizeof(struct machine) == STATE_SIZE, "state.go and machine.h differ");

// machine is null in a process that is on none.
extern struct machine *machine;
extern int machine_fd;

// count_call counts a call of a function, and returns the result of its fault, or 0.
int count_call(const char *function);

// pass_gate waits for as long as a test blocks this call of a function.
void pass_gate(const char *function);

// violate reports a breach of the rules.
void violate(const char *function, const char *format, ...) __attribute__((format(printf, 2, 3)));

// NVML's indexes follow the bus, and are not CUDA's ordinals.
int gpu_at_index(unsigned index);
unsigned index_of(int gpu);
unsigned bus_of(int gpu);

bool by_nvlink(int a, int b);
bool can_peer(int a, int b);

uint64_t hash(const void *bytes, uint64_t n);
