// The part that both libraries have: the machine's file, faults and violations.
#include "machine.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct machine *machine;
int machine_fd;

__attribute__((constructor)) static void attach(void) {
	const char *path = getenv("TWTEST_CUDA_MACHINE");
	if (!path || (machine_fd = open(path, O_RDWR | O_CLOEXEC)) < 0)
		return;
	// A mapping would keep the description, and so its lock, for longer than the descriptor.
	int fd = open(path, O_RDWR | O_CLOEXEC);
	void *mapped = mmap(NULL, sizeof *machine, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (mapped != MAP_FAILED)
		machine = mapped;
}

// hash is FNV-1a.
uint64_t hash(const void *bytes, uint64_t n) {
	uint64_t h = 14695981039346656037u;
	for (uint64_t i = 0; i < n; i++)
		h = (h ^ ((const unsigned char *)bytes)[i]) * 1099511628211u;
	return h;
}

static struct function *find_function(const char *function) {
	uint64_t key = hash(function, strcspn(function, "_"));
	for (uint64_t i = key;; i++) {
		struct function *f = &machine->functions[i % LENGTH(machine->functions)];
		uint64_t found = 0;
		if (atomic_compare_exchange_strong(&f->key, &found, key) || found == key)
			return f;
	}
}

int count_call(const char *function) {
	if (!machine)
		return 0;
	struct function *f = find_function(function);
	uint64_t call = ++f->calls;
	return call <= f->fail_to && call >= f->fail_from ? (int)f->result : 0;
}

void pass_gate(const char *function) {
	if (!machine)
		return;
	struct function *f = find_function(function);
	uint64_t shut = GATE_SHUT;
	if (atomic_compare_exchange_strong(&f->gate, &shut, GATE_WAITING))
		while (f->gate == GATE_WAITING)
			usleep(1000);
}

void violate(const char *function, const char *format, ...) {
	char what[192];
	va_list args;
	va_start(args, format);
	vsnprintf(what, sizeof what, format, args);
	va_end(args);
	uint64_t i = machine->violations++;
	if (i < LENGTH(machine->violation))
		snprintf(machine->violation[i], sizeof machine->violation[i], "%s in process %d: %s", function, getpid(), what);
}

int gpu_at_index(unsigned index) { return (index + 1) % machine->count; }
unsigned index_of(int gpu) { return (gpu + machine->count - 1) % machine->count; }
unsigned bus_of(int gpu) { return 0x0a + 0x10 * index_of(gpu); }

bool by_nvlink(int a, int b) { return a != b && (machine->to_switch || machine->gpus[a].links[b]); }
bool can_peer(int a, int b) { return by_nvlink(a, b) || (a != b && machine->pcie_peers); }
