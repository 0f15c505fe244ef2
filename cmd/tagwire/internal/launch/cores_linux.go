package launch

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// allowedCores returns the cores that this process may run on, with the
// hardware threads of each physical core side by side, so that two ranks share
// one only when they must.
func allowedCores() ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	var cores []int
	physical := make(map[int]int)
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
			physical[core] = firstSibling(core)
		}
	}
	slices.SortStableFunc(cores, func(a, b int) int { return cmp.Compare(physical[a], physical[b]) })
	return cores, nil
}

// firstSibling returns the lowest hardware thread of core's physical core, or
// core itself where the system does not tell.
func firstSibling(core int) int {
	list, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", core))
	var first int
	if _, err := fmt.Sscanf(string(list), "%d", &first); err != nil {
		return core
	}
	return first
}

// bindThread confines the calling thread, and the processes that it starts
// from now on, to cores.
func bindThread(cores []int) error {
	var set unix.CPUSet
	for _, core := range cores {
		set.Set(core)
	}
	return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, &set))
}
