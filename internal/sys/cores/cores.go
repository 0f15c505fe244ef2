// Package cores counts the machine's processors.
package cores

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
)

// Count returns the number of cores that are online. Unlike runtime.NumCPU, it is
// the same for a rank that is bound to one of them.
var Count = sync.OnceValue(func() int {
	list, _ := os.ReadFile("/sys/devices/system/cpu/online") // only Linux has it
	return max(inList(string(list)), runtime.NumCPU())
})

// inList counts the numbers in a list such as "0-3,8".
func inList(list string) (n int) {
	for span := range strings.SplitSeq(list, ",") {
		var first, last int
		switch found, _ := fmt.Sscanf(span, "%d-%d", &first, &last); found {
		case 1:
			n++
		case 2:
			n += last - first + 1
		}
	}
	return n
}
