package nvml

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/route"
)

// Topology returns the machine's GPUs, as they were at the first call. Nobody may change
// the result. A GPU that does not answer is left out; the error then says why, and
// comes with the rest.
func Topology() (route.Topology, error) { return topology() }

var topology = sync.OnceValues(read)

// A gpuInfo is a GPU that NVML has described.
type gpuInfo struct {
	route.GPU
	handle  uintptr
	address pciAddress
}

func read() (route.Topology, error) {
	if err := load(); err != nil {
		return nil, err
	}
	if err := initialize.check(); err != nil {
		return nil, err
	}
	gpus, err := list()
	var t route.Topology
	for _, c := range gpus {
		c.readLinks(gpus)
		c.readDistances(gpus)
		t = append(t, c.GPU)
	}
	return t, errors.Join(err, shutdown.check())
}

func list() (gpus []gpuInfo, err error) {
	count, err := query[uint32](getCount)
	if err != nil {
		return nil, err
	}
	for i := range int(count) {
		if c, failed := identify(i); failed != nil {
			err = errors.Join(err, fmt.Errorf("GPU %d: %w", i, failed))
		} else {
			gpus = append(gpus, c)
		}
	}
	return gpus, err
}

func identify(index int) (gpuInfo, error) {
	handle, err := query[uintptr](getHandle, uintptr(index))
	if err != nil {
		return gpuInfo{}, err
	}
	text, textErr := queryText(getUUID, handle, uuidSize)
	uuid, uuidErr := parseUUID(text)
	name, nameErr := queryText(getName, handle, nameSize)
	pci, pciErr := query[pciInfo](getPCI, handle)
	a := pci.address
	c := gpuInfo{handle: handle, address: a, GPU: route.GPU{
		Index: index, UUID: uuid, Name: name, BusID: fmt.Sprintf("%04x:%02x:%02x.0", a.domain, a.bus, a.device),
	}}
	// Virtual machines often hide these.
	if generation, err := query[uint32](getGeneration, handle); err == nil {
		c.PCIeGeneration = int(generation)
	}
	if width, err := query[uint32](getWidth, handle); err == nil {
		c.PCIeWidth = int(width)
	}
	return c, cmp.Or(textErr, uuidErr, nameErr, pciErr)
}

func parseUUID(text string) (uuid device.UUID, err error) {
	b, err := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(text, "GPU-"), "-", ""))
	if err != nil || len(b) != len(uuid) {
		return uuid, fmt.Errorf("%q is not a GPU's UUID", text)
	}
	return device.UUID(b), nil
}

// readLinks counts the links that are up. Asking about one that does not exist is an error.
func (c *gpuInfo) readLinks(all []gpuInfo) {
	c.Links = make([]int, len(all))
	for link := range uintptr(maxLinks) {
		if state, err := query[uint32](getLinkState, c.handle, link); err != nil || state != enabled {
			continue
		}
		if far, err := query[pciInfo](getLinkFarPCI, c.handle, link); err == nil {
			if i := slices.IndexFunc(all, func(other gpuInfo) bool { return other.address == far.address }); i >= 0 {
				c.Links[i]++
				continue
			}
		}
		// A far end that is not listed is a switch, unless the driver knows better: it
		// may be a CPU, or a GPU outside this container.
		if kind, err := query[uint32](getLinkFarType, c.handle, link); err != nil || kind != farGPU && kind != farCPU {
			c.ToSwitch++
		}
	}
}

var distances = map[uint32]route.Distance{
	levelBoard: route.OneSwitch, levelSwitch: route.OneSwitch, levelSwitches: route.Switches,
	levelBridge: route.HostBridge, levelNode: route.Node, levelSystem: route.System,
}

func (c *gpuInfo) readDistances(all []gpuInfo) {
	c.PCIe = make([]route.Distance, len(all))
	for i, other := range all {
		if other.handle == c.handle {
			continue
		}
		if level, err := query[uint32](getAncestor, c.handle, other.handle); err == nil {
			c.PCIe[i] = distances[level]
		}
	}
}
