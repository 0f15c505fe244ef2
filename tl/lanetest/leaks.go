package lanetest

import (
	"strings"
	"testing"

	"github.com/tagwire/tagwire/internal/test/inventory"
)

// checkReleased waits for everything made since before to be gone.
func checkReleased(t *testing.T, before inventory.Inventory) {
	if left := before.Leftovers(signalTimeout); left != nil {
		t.Errorf("left behind after everything was closed:\n%s", strings.Join(left, "\n"))
	}
}
