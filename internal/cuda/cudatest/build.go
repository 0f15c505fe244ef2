package cudatest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tagwire/tagwire/internal/testenv"
)

// Toolkit returns the folder that TWTEST_CUDA names, which has nvcc and ptxas in bin, and the
// one within it that has include and lib/stubs. Without them it skips the test.
func Toolkit(tb testing.TB) (root, target string) {
	tb.Helper()
	if !supported {
		tb.Skip("the CUDA driver needs Linux on amd64 or arm64")
	}
	root = os.Getenv("TWTEST_CUDA")
	if root == "" {
		testenv.Skip(tb, "needs NVIDIA's headers: set TWTEST_CUDA to a CUDA 12 toolkit")
	}
	headers, _ := filepath.Glob(filepath.Join(root, "targets", "*", "include", "cuda.h"))
	if len(headers) == 0 {
		tb.Fatalf("TWTEST_CUDA=%s has no targets/*/include/cuda.h", root)
	}
	return root, filepath.Dir(filepath.Dir(headers[0]))
}

func build(tb testing.TB) string { tb.Fatal("the stand-in is not written yet"); return "" }

func implemented(string) bool { return true }
