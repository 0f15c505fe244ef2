package rdmadev

import (
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/Mellanox/rdmamap"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/sys/verbs"
)

func readPorts() ([]Port, error) {
	var ports []Port
	for _, device := range rdmamap.GetRdmaDeviceList() {
		for _, name := range rdmamap.GetPorts(device) {
			if number, err := strconv.ParseUint(name, 10, 8); err == nil {
				ports = append(ports, readPort(device, uint8(number)))
			}
		}
	}
	if len(ports) == 0 {
		return nil, fmt.Errorf("%w in %s: if there is an adapter, load its driver", ErrNoDevice, rdmamap.RdmaClassDir)
	}
	return ports, nil
}

func readPort(device string, number uint8) Port {
	root := filepath.Join(rdmamap.RdmaClassDir, device)
	dir := filepath.Join(root, rdmamap.RdmaPortsdir, strconv.Itoa(int(number)))
	_, state, _ := strings.Cut(attribute(dir, "state"), ": ")  // "4: ACTIVE"
	gigabits, _, _ := strings.Cut(attribute(dir, "rate"), " ") // "100 Gb/sec (4X EDR)"
	rate, _ := strconv.ParseFloat(gigabits, 64)                // 0 if unknown
	p := Port{
		Device:   device,
		Number:   number,
		State:    strings.ToLower(state),
		Ethernet: attribute(dir, "link_layer") == "Ethernet",
		IWARP:    strings.HasSuffix(attribute(root, "node_type"), "RNIC"),
		Rate:     rate * 1e9 / 8,
	}
	p.GIDs = rank(readGIDs(dir, p.Ethernet))
	if !p.Ethernet {
		p.Interface = ipOverIB(root, number)
	} else if len(p.GIDs) > 0 {
		p.Interface = p.GIDs[0].Interface
	}
	return p
}

// readGIDs reads a port's GID table, of which a route can name the first 256 entries. The
// kernel fills the lowest entries first, so it stops after a long run of unused ones.
func readGIDs(dir string, ethernet bool) []GID {
	const longestGap = 32
	var table []GID
	for index, gap := 0, 0; index <= math.MaxUint8 && gap < longestGap; index++ {
		name := strconv.Itoa(index)
		addr, err := netip.ParseAddr(attribute(dir, "gids", name))
		if err != nil || addr.IsUnspecified() {
			gap++
			continue
		}
		gap = 0
		g := GID{Index: uint8(index), Addr: addr.Unmap()}
		if ethernet {
			g.Type = verbs.GIDRoCEv1
			if attribute(dir, rdmamap.RdmaGidAttrDir, "types", name) == "RoCE v2" {
				g.Type = verbs.GIDRoCEv2
			}
			g.Interface = attribute(dir, rdmamap.RdmaGidAttrDir, rdmamap.RdmaGidAttrNdevDir, name)
		}
		table = append(table, g)
	}
	return table
}

// ipOverIB returns the first interface on a port of an InfiniBand adapter.
func ipOverIB(root string, port uint8) string {
	dir := filepath.Join(root, "device", "net")
	entries, _ := os.ReadDir(dir) // none without the ib_ipoib module
	for _, e := range entries {
		if attribute(dir, e.Name(), "dev_port") == strconv.Itoa(int(port)-1) {
			return e.Name()
		}
	}
	return ""
}

// attribute returns the text of a sysfs file, or "" if it cannot be read. The kernel fails
// reads of attributes that do not apply.
func attribute(path ...string) string {
	b, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(b))
}

// accessNode returns a device's file under /dev, and checks that this process may open it.
func accessNode(device string) (node string, err error) {
	for _, node := range rdmamap.GetRdmaCharDevices(device) {
		if strings.HasPrefix(filepath.Base(node), rdmamap.RdmaUverbsFilxPrefix) {
			return node, unix.Faccessat(unix.AT_FDCWD, node, unix.R_OK|unix.W_OK, unix.AT_EACCESS)
		}
	}
	return filepath.Join(rdmamap.RdmaDeviceDir, "uverbs*"), unix.ENOENT
}

// Counters returns the standard counters of a port and its driver's own, by name. The
// kernel may serve the latter from a copy that is some milliseconds old.
func Counters(device string, port uint8) map[string]uint64 {
	// A device may lack either set.
	standard, _ := rdmamap.GetRdmaSysfsStats(device, int(port))
	own, _ := rdmamap.GetRdmaSysfsHwStats(device, int(port))
	counters := map[string]uint64{}
	for _, c := range slices.Concat(standard, own) {
		counters[c.Name] = c.Value
	}
	delete(counters, "lifespan") // not a counter, but how old that copy may be
	return counters
}
