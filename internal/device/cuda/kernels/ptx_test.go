package kernels

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestModuleHasExactlyTheKernels(t *testing.T) {
	var have, want []string
	for _, match := range regexp.MustCompile(`\.entry (\w+)\(`).FindAllStringSubmatch(PTX, -1) {
		have = append(have, match[1])
	}
	for _, k := range all(t) {
		want = append(want, k.Name())
	}
	assert.ElementsMatch(t, want, have)
}

// An add or a multiplication that names no rounding may be fused with another by the driver.
func TestArithmeticIsExact(t *testing.T) {
	inexact := regexp.MustCompile(`\.ftz|\.approx|\.full|fma\.|\b(add|mul|mad|min|max)\.f(16|32|64)`)
	assert.Empty(t, inexact.FindAllString(PTX, 5))
}

func TestPTXIsUpToDate(t *testing.T) {
	cudatest.Toolkit(t)
	if runtime.GOARCH != "amd64" {
		t.Skip("the committed file comes from the compiler for amd64")
	}
	t.Parallel()
	path := filepath.Join(t.TempDir(), "kernels.ptx")
	out, err := exec.CommandContext(t.Context(), "sh", "generate.sh", path).CombinedOutput()
	require.NoError(t, err, "%s", out)
	fresh, err := os.ReadFile(path)
	require.NoError(t, err)
	if string(fresh) != PTX {
		t.Error("kernels.ptx is out of date: run go generate, with CUDA 12.9")
	}
}

func TestAssemblerAcceptsPTX(t *testing.T) {
	root, _ := cudatest.Toolkit(t)
	t.Parallel()
	architectures := []string{"sm_70", "sm_90"}
	if testenv.Full() {
		architectures = append(architectures, "sm_75", "sm_80", "sm_86", "sm_89")
	}
	for _, arch := range architectures {
		t.Run(arch, func(t *testing.T) {
			t.Parallel()
			out, err := exec.CommandContext(t.Context(), filepath.Join(root, "bin", "ptxas"), "--gpu-name", arch,
				"--warning-as-error", "--warn-on-local-memory-usage", "--output-file", filepath.Join(t.TempDir(), "cubin"),
				"kernels.ptx").CombinedOutput()
			assert.NoError(t, err, "%s", out)
		})
	}
}
