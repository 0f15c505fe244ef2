package mpiref

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// A verdict holds what MPI gave one rank, by the name of the case.
type verdict map[string][]byte

// An mpiProgram is a program in testdata, compiled.
type mpiProgram struct{ mpiexec, path string }

// compile builds a program in testdata, or skips the test if there is no MPI.
func compile(t *testing.T, source string) mpiProgram {
	t.Helper()
	p := mpiProgram{mpiexec: "mpiexec", path: filepath.Join(t.TempDir(), "reference")}
	compiler, args := "mpicc", []string{"-O1", "-Wall", "-o", p.path, filepath.Join("testdata", source)}
	if prefix := os.Getenv("TWTEST_MPI"); prefix != "" {
		// The mpicc of a conda package calls a compiler that does not come with it.
		lib := filepath.Join(prefix, "lib")
		compiler, p.mpiexec = "gcc", filepath.Join(prefix, "bin", "mpiexec")
		args = append(args, "-I"+filepath.Join(prefix, "include"), "-L"+lib, "-Wl,-rpath,"+lib, "-lmpi")
	} else {
		// Other launchers do not take the options that keep a job on this machine.
		version, _ := exec.CommandContext(t.Context(), p.mpiexec, "--version").Output()
		if _, err := exec.LookPath(compiler); err != nil || !bytes.Contains(version, []byte("open-mpi.org")) {
			testenv.Skip(t, "needs Open MPI: put mpicc and mpiexec on PATH, or set TWTEST_MPI to its prefix")
		}
	}
	run(t, compiler, args...)
	return p
}

// verdicts runs the program, and returns what each rank got.
func (p mpiProgram) verdicts(t *testing.T, ranks int) []verdict {
	t.Helper()
	dir := t.TempDir()
	run(t, p.mpiexec, "-n", strconv.Itoa(ranks), "--oversubscribe", "--bind-to", "none",
		"--mca", "pml", "ob1", "--mca", "btl", "self,sm",
		"--mca", "op", "^avx", // whose sums of 8 and 16 bits saturate, where its plain ones wrap
		p.path, strconv.Itoa(seed), dir)

	verdicts := make([]verdict, ranks)
	for rank := range verdicts {
		rest, err := os.ReadFile(filepath.Join(dir, strconv.Itoa(rank)))
		require.NoError(t, err)
		verdicts[rank] = verdict{}
		for len(rest) > 0 {
			parts := bytes.SplitN(rest, []byte("\n"), 3)
			require.Len(t, parts, 3)
			length, err := strconv.Atoi(string(parts[1]))
			require.NoError(t, err)
			require.LessOrEqual(t, length, len(parts[2]))
			verdicts[rank][string(parts[0])], rest = parts[2][:length], parts[2][length:]
		}
	}
	return verdicts
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_mpi_yield_when_idle=1")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that mpiexec ends its ranks
	cmd.WaitDelay = testenv.Patience
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%v: %s", cmd, out)
}
