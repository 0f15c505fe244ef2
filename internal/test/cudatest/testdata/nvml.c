// libnvidia-ml: the machine's GPUs in the order of the bus, whichever CUDA may see.
#include <stdio.h>
#include <string.h>

#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include "machine.h"

enum { SWITCHES = 6, FIRST_SWITCH_BUS = 0xc4 };

// A far end is a GPU's number, or one of these.
enum { SWITCH = -1, DOWN = -2, ABSENT = -3 };

static _Atomic int users;

#define TRY(call)                     \
	do {                              \
		nvmlReturn_t tried_ = (call); \
		if (tried_)                   \
			return tried_;            \
	} while (0)

#define NEED(condition) TRY((condition) ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT)

#define ENTER                  \
	TRY(count_call(__func__)); \
	TRY(users ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED)

#define ENTER_DEVICE \
	ENTER;           \
	int gpu;         \
	TRY(gpu_of(device, &gpu))

static nvmlReturn_t gpu_of(nvmlDevice_t device, int *gpu) {
	for (*gpu = 0; *gpu < (int)machine->count; ++*gpu)
		if ((void *)device == &machine->gpus[*gpu])
			return machine->gpus[*gpu].lost ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
	return NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlInit(void) {
	TRY(machine ? count_call(__func__) : NVML_ERROR_DRIVER_NOT_LOADED);
	users++;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) {
	ENTER;
	users--;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count) {
	ENTER;
	NEED(count);
	*count = machine->count;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device) {
	ENTER;
	NEED(device && index < machine->count);
	*device = (nvmlDevice_t)&machine->gpus[gpu_at_index(index)];
	int gpu;
	return gpu_of(*device, &gpu);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size) {
	ENTER_DEVICE;
	NEED(uuid);
	return (unsigned)snprintf(uuid, size, "%s", machine->gpus[gpu].name) < size ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) {
	ENTER_DEVICE;
	NEED(name);
	return (unsigned)snprintf(name, size, "Stand-in %s", machine->name) < size ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

static nvmlReturn_t describe(nvmlPciInfo_t *pci, unsigned bus) {
	NEED(pci);
	*pci = (nvmlPciInfo_t){.bus = bus, .pciDeviceId = 0x10de};
	snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, "0000:%02X:00.0", bus & 0xff);
	snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", bus);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t *pci) {
	ENTER_DEVICE;
	return describe(pci, bus_of(gpu));
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned *generation) {
	ENTER_DEVICE;
	NEED(generation);
	*generation = machine->capability < 80 ? 3 : 4;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned *width) {
	ENTER_DEVICE;
	NEED(width);
	*width = 16;
	return NVML_SUCCESS;
}

// Each two GPUs share a PCIe switch, and each four a processor.
nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t device, nvmlDevice_t second, nvmlGpuTopologyLevel_t *level) {
	ENTER_DEVICE;
	int other;
	TRY(gpu_of(second, &other));
	NEED(level && other != gpu);
	*level = gpu / 2 == other / 2 ? NVML_TOPOLOGY_SINGLE : gpu / 4 == other / 4 ? NVML_TOPOLOGY_HOSTBRIDGE : NVML_TOPOLOGY_SYSTEM;
	return NVML_SUCCESS;
}

// far_end says where a link leads. A card with bridges has link 0 down, so that stopping
// at the first such link is wrong.
static int far_end(int gpu, unsigned link) {
	if (machine->to_switch)
		return link < machine->to_switch ? SWITCH : ABSENT;
	if (machine->pcie_peers && link-- == 0)
		return DOWN;
	for (unsigned other = 0; other < machine->count; other++) {
		if (link < machine->gpus[gpu].links[other])
			return other;
		link -= machine->gpus[gpu].links[other];
	}
	return ABSENT;
}

#define ENTER_LINK                      \
	ENTER_DEVICE;                       \
	NEED(link < NVML_NVLINK_MAX_LINKS); \
	int far = far_end(gpu, link);       \
	TRY(far == ABSENT ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS)

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *state) {
	ENTER_LINK;
	NEED(state);
	*state = far == DOWN ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo(nvmlDevice_t device, unsigned link, nvmlPciInfo_t *pci) {
	ENTER_LINK;
	NEED(far != DOWN);
	return describe(pci, far == SWITCH ? FIRST_SWITCH_BUS + link % SWITCHES : bus_of(far));
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link, nvmlIntNvLinkDeviceType_t *type) {
	ENTER_LINK;
	NEED(type && far != DOWN);
	*type = far == SWITCH ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU;
	return NVML_SUCCESS;
}
