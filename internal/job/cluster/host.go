package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
)

// thisHost is the venue of a job whose ranks are all on one host. It holds what
// tells the job from others there.
type thisHost string

func (h thisHost) meet(ctx context.Context, v visit) ([][]byte, error) {
	b := h.board()
	defer b.close()
	return v.meetAt(ctx, b, fixedSecret(v.secret))
}

// name returns a short name that is the job's and the user's alone.
func (h thisHost) name() string {
	sum := sha256.Sum256([]byte(h))
	return fmt.Sprintf("tagwire-job-%d-%x", os.Getuid(), sum[:16])
}
