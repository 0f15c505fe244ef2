package collectives

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"slices"
	"time"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/sys/cores"
	"github.com/tagwire/tagwire/worker"
)

// The cost model's links. They are constants and not measurements, so that the
// choice of algorithm, and with it the bits of a result, is the same on every run.
var (
	memoryLink   = schedule.Link{Latency: 200 * time.Nanosecond, Overhead: 100 * time.Nanosecond, Bandwidth: 10e9}
	loopbackLink = schedule.Link{Latency: 6 * time.Microsecond, Overhead: 3 * time.Microsecond, Bandwidth: 3e9, EagerLimit: 64 << 10}
	// This is 10 Gbit/s. It errs on the low side, because a plan for a slow network loses
	// little on a fast one, while the reverse loses much.
	networkLink = schedule.Link{Latency: 6 * time.Microsecond, Overhead: 3 * time.Microsecond, Bandwidth: 1.25e9}
)

// A place is what a rank tells the others of where it runs. Its payload is
//
//	8  host, little-endian
//	4  the host's cores
//	1  flags: hasMemoryLane and isGrowing
//	   its worker's address
type place struct {
	host    uint64
	cores   uint32
	memory  bool // it has a lane through memory
	growing bool // it is in Grow or Restore
}

const payloadFixed = 13

const (
	hasMemoryLane = 1 << iota
	isGrowing
)

func (c *config) place() place {
	p := place{host: tcpnet.HostID(), cores: uint32(cores.Count()), growing: c.growth != nil}
	p.memory = c.Lanes == nil || slices.Contains(c.Lanes, "shm") || slices.Contains(c.Lanes, "self")
	if c.Host != "" {
		p.host = hash(c.Host)
	}
	return p
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

func (p place) payload(address []byte) []byte {
	payload := append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, p.host), p.cores), 0)
	if p.memory {
		payload[payloadFixed-1] |= hasMemoryLane
	}
	if p.growing {
		payload[payloadFixed-1] |= isGrowing
	}
	return append(payload, address...)
}

func parsePayload(payload []byte) (member, error) {
	if len(payload) < payloadFixed {
		return member{}, errors.New("its payload is cut short")
	}
	var address worker.Address
	if err := address.UnmarshalBinary(payload[payloadFixed:]); err != nil {
		return member{}, err
	}
	p := place{host: binary.LittleEndian.Uint64(payload), cores: binary.LittleEndian.Uint32(payload[8:])}
	flags := payload[payloadFixed-1]
	p.memory, p.growing = flags&hasMemoryLane != 0, flags&isGrowing != 0
	return member{id: address.Peer(), address: payload[payloadFixed:], place: p}, nil
}

// A layout says how a communicator's ranks lie on hosts. It never changes.
type layout struct {
	machine              schedule.Machine
	localRank, localSize int
}

func newLayout(members []member, g *membership.Group) layout {
	l := layout{machine: schedule.Machine{Inside: memoryLink, Between: networkLink, Crowding: 1}}
	numbers, ranks := map[uint64]int{}, map[uint64]int{}
	for rank, m := range g.Members {
		p := members[m].place
		if _, seen := numbers[p.host]; !seen {
			numbers[p.host] = len(numbers)
		}
		l.machine.Hosts = append(l.machine.Hosts, numbers[p.host])
		ranks[p.host]++
		l.machine.Crowding = max(l.machine.Crowding, float64(ranks[p.host])/float64(max(p.cores, 1)))
		if !p.memory {
			l.machine.Inside = loopbackLink
		}
		if rank == g.Rank {
			l.localRank = l.localSize
		}
		if p.host == members[g.Members[g.Rank]].place.host {
			l.localSize++
		}
	}
	return l
}

// LocalRank returns this rank's number among the communicator's ranks on its host.
func (c *Comm) LocalRank() int {
	if c == nil {
		return NoRank
	}
	return c.localRank
}

// LocalSize returns how many of the communicator's ranks are on this rank's host.
func (c *Comm) LocalSize() int {
	if c == nil {
		return 0
	}
	return c.localSize
}
