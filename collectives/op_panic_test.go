package collectives_test

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestOperatorThatPanicsCrashesDespiteADeferredClose(t *testing.T) {
	const inChild = "TWTEST_PANICKING_OPERATOR"
	if os.Getenv(inChild) != "" {
		comms, ctx := local(t, 2, collectives.WithLanes("self"))
		op := collectives.NewOp("faulty", true, func(_, _, _ []int) { panic("a bug in the operator") })
		each(comms, func(c *collectives.Comm) {
			defer func() { _ = c.Close(ctx) }()
			_ = collectives.AllReduce(ctx, c, []int{0}, []int{1}, op)
		})
		return
	}

	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	output, err := child.CombinedOutput()
	require.NoError(t, ctx.Err(), "the process hangs")
	require.Error(t, err)
	assert.Contains(t, string(output), "a bug in the operator")
	assert.Contains(t, string(output), "op_panic_test.go", "the operator's stack")
}
