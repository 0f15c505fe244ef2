package tl_test

import (
	"fmt"

	"github.com/tagwire/tagwire/tl"
	_ "github.com/tagwire/tagwire/tl/self"
	_ "github.com/tagwire/tagwire/tl/shm"
	_ "github.com/tagwire/tagwire/tl/tcp"
)

// A lane registers itself when its package is imported.
func ExampleDrivers() {
	for _, d := range tl.Drivers() {
		fmt.Println(d.Name, d.Priority)
	}
	// Output:
	// self 100
	// shm 80
	// tcp 40
}
