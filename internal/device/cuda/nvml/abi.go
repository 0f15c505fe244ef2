package nvml

import "structs"

// The entry points, under the names that fix their arguments.
var (
	initialize     = declare("nvmlInit_v2", "nvmlReturn_t (*)(void)")
	shutdown       = declare("nvmlShutdown", "nvmlReturn_t (*)(void)")
	getCount       = declare("nvmlDeviceGetCount_v2", "nvmlReturn_t (*)(unsigned *)")
	getHandle      = declare("nvmlDeviceGetHandleByIndex_v2", "nvmlReturn_t (*)(unsigned, nvmlDevice_t *)")
	getUUID        = declare("nvmlDeviceGetUUID", "nvmlReturn_t (*)(nvmlDevice_t, char *, unsigned)")
	getName        = declare("nvmlDeviceGetName", "nvmlReturn_t (*)(nvmlDevice_t, char *, unsigned)")
	getPCI         = declare("nvmlDeviceGetPciInfo_v3", "nvmlReturn_t (*)(nvmlDevice_t, nvmlPciInfo_t *)")
	getGeneration  = declare("nvmlDeviceGetMaxPcieLinkGeneration", "nvmlReturn_t (*)(nvmlDevice_t, unsigned *)")
	getWidth       = declare("nvmlDeviceGetMaxPcieLinkWidth", "nvmlReturn_t (*)(nvmlDevice_t, unsigned *)")
	getAncestor    = declare("nvmlDeviceGetTopologyCommonAncestor", "nvmlReturn_t (*)(nvmlDevice_t, nvmlDevice_t, nvmlGpuTopologyLevel_t *)")
	getLinkState   = declare("nvmlDeviceGetNvLinkState", "nvmlReturn_t (*)(nvmlDevice_t, unsigned, nvmlEnableState_t *)")
	getLinkFarPCI  = declare("nvmlDeviceGetNvLinkRemotePciInfo_v2", "nvmlReturn_t (*)(nvmlDevice_t, unsigned, nvmlPciInfo_t *)")
	getLinkFarType = declare("nvmlDeviceGetNvLinkRemoteDeviceType", "nvmlReturn_t (*)(nvmlDevice_t, unsigned, nvmlIntNvLinkDeviceType_t *)")
)

const (
	maxLinks = 18 // NVML_NVLINK_MAX_LINKS
	uuidSize = 96 // NVML_DEVICE_UUID_V2_BUFFER_SIZE
	nameSize = 96 // NVML_DEVICE_NAME_V2_BUFFER_SIZE

	enabled = 1 // NVML_FEATURE_ENABLED

	farGPU = 0 // NVML_NVLINK_DEVICE_TYPE_GPU
	farCPU = 1 // NVML_NVLINK_DEVICE_TYPE_IBMNPU

	levelBoard    = 0  // NVML_TOPOLOGY_INTERNAL
	levelSwitch   = 10 // NVML_TOPOLOGY_SINGLE
	levelSwitches = 20 // NVML_TOPOLOGY_MULTIPLE
	levelBridge   = 30 // NVML_TOPOLOGY_HOSTBRIDGE
	levelNode     = 40 // NVML_TOPOLOGY_NODE
	levelSystem   = 50 // NVML_TOPOLOGY_SYSTEM

	success         = 0  // NVML_SUCCESS
	notSupported    = 3  // NVML_ERROR_NOT_SUPPORTED
	noPermission    = 4  // NVML_ERROR_NO_PERMISSION
	driverNotLoaded = 9  // NVML_ERROR_DRIVER_NOT_LOADED
	gpuLost         = 15 // NVML_ERROR_GPU_IS_LOST
	versionMismatch = 18 // NVML_ERROR_LIB_RM_VERSION_MISMATCH
)

// pciInfo mirrors nvmlPciInfo_t.
type pciInfo struct {
	_       structs.HostLayout
	_       [16]byte
	address pciAddress
	_       [2]uint32
	_       [32]byte
}

type pciAddress struct {
	_                   structs.HostLayout
	domain, bus, device uint32
}
