package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
)

// thisHost is discovery for a job whose ranks are all on one host. Its value distinguishes the
// job from others on that host.
type thisHost string

func (h thisHost) meet(ctx context.Context, v participant) ([][]byte, error) {
	b := h.store()
	defer b.close()
	payloads, err := v.meetAt(ctx, b, fixedSecret(v.secret))
	return payloads, adviseOnRefusal(err, setSecretAdvice)
}

// name returns a short name that is unique to the job and the user.
func (h thisHost) name() string {
	sum := sha256.Sum256([]byte(h))
	return fmt.Sprintf("tagwire-job-%d-%x", os.Getuid(), sum[:16])
}
