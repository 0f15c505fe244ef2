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

// A card is a GPU that has answered.
type card struct {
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
	cards, err := list()
	var t route.Topology
	for _, c := range cards {
		c.readLinks(cards)
		c.readDistances(cards)
		t = append(t, c.GPU)
	}
	return t, errors.Join(err, shutdown.check())
}

func list() (cards []card, err error) {
	count, err := ask[uint32](getCount)
	if err != nil {
		return nil, err
	}
	for i := range int(count) {
		if c, failed := identify(i); failed != nil {
			err = errors.Join(err, fmt.Errorf("GPU %d: %w", i, failed))
		} else {
			cards = append(cards, c)
		}
	}
	return cards, err
}

func identify(index int) (card, error) {
	handle, err := ask[uintptr](getHandle, uintptr(index))
	if err != nil {
		return card{}, err
	}
	text, textErr := askText(getUUID, handle, uuidSize)
	uuid, uuidErr := parseUUID(text)
	name, nameErr := askText(getName, handle, nameSize)
	pci, pciErr := ask[pciInfo](getPCI, handle)
	a := pci.address
	c := card{handle: handle, address: a, GPU: route.GPU{
		Index: index, UUID: uuid, Name: name, BusID: fmt.Sprintf("%04x:%02x:%02x.0", a.domain, a.bus, a.device),
	}}
	// Virtual machines often hide these.
	if generation, err := ask[uint32](getGeneration, handle); err == nil {
		c.PCIeGeneration = int(generation)
	}
	if width, err := ask[uint32](getWidth, handle); err == nil {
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
func (c *card) readLinks(all []card) {
	c.Links = make([]int, len(all))
	for link := range uintptr(maxLinks) {
		if state, err := ask[uint32](getLinkState, c.handle, link); err != nil || state != enabled {
			continue
		}
		if far, err := ask[pciInfo](getLinkFarPCI, c.handle, link); err == nil {
			if i := slices.IndexFunc(all, func(other card) bool { return other.address == far.address }); i >= 0 {
				c.Links[i]++
				continue
			}
		}
		// A far end that is not listed is a switch, unless the driver knows better: it
		// may be a CPU, or a GPU outside this container.
		if kind, err := ask[uint32](getLinkFarType, c.handle, link); err != nil || kind != farGPU && kind != farCPU {
			c.ToSwitch++
		}
	}
}

var distances = map[uint32]route.Distance{
	levelBoard: route.OneSwitch, levelSwitch: route.OneSwitch, levelSwitches: route.Switches,
	levelBridge: route.HostBridge, levelNode: route.Node, levelSystem: route.System,
}

func (c *card) readDistances(all []card) {
	c.PCIe = make([]route.Distance, len(all))
	for i, other := range all {
		if other.handle == c.handle {
			continue
		}
		if level, err := ask[uint32](getAncestor, c.handle, other.handle); err == nil {
			c.PCIe[i] = distances[level]
		}
	}
}
