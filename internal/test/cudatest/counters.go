package cudatest

// Traffic counts what copies have moved. A copy is counted before its stream goes on.
type Traffic struct {
	// NVLink has the bytes from one GPU to another, over their links or through a switch.
	NVLink [MaxGPUs][MaxGPUs]int
	// PCIe has the bytes to and from the host, and between GPUs other than by NVLink.
	PCIe int
	// Local has the bytes copied within one GPU.
	Local int
	// PageableCopies counts asynchronous copies whose host memory was not pinned.
	PageableCopies int
	// Launches counts kernels.
	Launches int
}

// Traffic returns the counts since the machine was made, or since [Machine.ResetTraffic].
func (m *Machine) Traffic() Traffic {
	s := m.standIn()
	t := Traffic{
		PCIe: int(s.pcieBytes.Load()), Local: int(s.localBytes.Load()),
		PageableCopies: int(s.pageableCopies.Load()), Launches: int(s.launches.Load()),
	}
	for from := range MaxGPUs {
		for to := range MaxGPUs {
			t.NVLink[from][to] = int(s.gpus[from].sent[to].Load())
		}
	}
	return t
}

// ResetTraffic sets the counts to zero. Filling and checking a buffer cross PCIe too, so call
// it after the one, and Traffic before the other.
func (m *Machine) ResetTraffic() {
	s := m.standIn()
	s.pcieBytes.Store(0)
	s.localBytes.Store(0)
	s.pageableCopies.Store(0)
	s.launches.Store(0)
	for from := range MaxGPUs {
		for to := range MaxGPUs {
			s.gpus[from].sent[to].Store(0)
		}
	}
}

// Objects counts what processes hold of the driver. Handles are open IPC handles.
type Objects struct {
	Contexts, Allocations, Pinned, Streams, Events, Modules, Handles int
	DeviceBytes, PinnedBytes                                         int
}

// Live returns what all living processes hold.
func (m *Machine) Live() Objects { return m.live(func(int) bool { return true }) }

// LiveIn returns what one process holds.
func (m *Machine) LiveIn(pid int) Objects { return m.live(func(p int) bool { return p == pid }) }

func (m *Machine) live(wanted func(pid int) bool) (o Objects) {
	s := m.standIn()
	for i := range min(int(s.processCount.Load()), len(s.processes)) {
		p := &s.processes[i]
		if !wanted(int(p.pid.Load())) || !locked(m.tb, m.file, i) {
			continue
		}
		o.Contexts += int(p.contexts.Load())
		o.Allocations += int(p.allocations.Load())
		o.Pinned += int(p.pinned.Load())
		o.Streams += int(p.streams.Load())
		o.Events += int(p.events.Load())
		o.Modules += int(p.modules.Load())
		o.Handles += int(p.handles.Load())
		o.DeviceBytes += int(p.deviceBytes.Load())
		o.PinnedBytes += int(p.pinnedBytes.Load())
	}
	return o
}

// PeakHandles returns the most IPC handles that any one process has had open at once.
func (m *Machine) PeakHandles() int { return int(m.standIn().peakHandles.Load()) }

// Calls returns how often all processes have called a function of CUDA or NVML. The name has
// no version, as in "cuIpcOpenMemHandle".
func (m *Machine) Calls(function string) int {
	m.tb.Helper()
	return int(m.function(function).calls.Load())
}

func (m *Machine) function(name string) *functionState {
	m.tb.Helper()
	s := m.standIn()
	if !implemented(name) {
		m.tb.Fatalf("the stand-in has no function %s; give the name without its version", name)
	}
	return s.function(name)
}
