package launch

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A program is an executable that is ready to run.
type program struct {
	Path    string
	Name    string // for argv[0]
	Scratch string // the temporary directory that holds it, if it was built
}

func (p program) remove() {
	if p.Scratch != "" {
		_ = os.RemoveAll(p.Scratch) // the job's result matters more than a stray file
	}
}

// prepare finds or builds the job's program. A signal to end cuts it short.
func prepare(ctx context.Context, job Job) (program, error) {
	signals := make(chan os.Signal, 1)
	catch(signals, endingSignals)
	defer signal.Stop(signals)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case sig := <-signals:
			number := sig.(syscall.Signal)
			cancel(errorf(signalStatus(number), "stopped by %s before any rank had started", signalName(number)))
		case <-ctx.Done():
		}
	}()

	prog, err := resolve(ctx, job)
	if ctx.Err() != nil {
		prog.remove()
		return program{}, context.Cause(ctx)
	}
	return prog, err
}

// resolve tries each thing that the program's name could mean.
func resolve(ctx context.Context, job Job) (program, error) {
	name := job.Program
	info, statErr := os.Stat(name)
	if statErr == nil && !info.IsDir() && filepath.Ext(name) == ".go" {
		return build(ctx, job, "", name)
	}
	if path, err := exec.LookPath(name); err == nil {
		return program{Path: path, Name: name}, nil
	}
	bare := filepath.Base(name) == name
	switch {
	case statErr == nil && info.IsDir():
		// From inside, it may belong to any module.
		return build(ctx, job, name, ".")
	case statErr == nil && bare:
		return program{}, errorf(StatusNotFound, "%s: not found on PATH (did you mean .%c%s?)", name, filepath.Separator, name)
	case statErr == nil:
		return program{}, errorf(StatusNotExecutable, "%s: not executable", name)
	case errors.Is(statErr, fs.ErrPermission):
		return program{}, errorf(StatusNotExecutable, "%s: %w", name, fs.ErrPermission)
	case filepath.IsAbs(name) || strings.HasPrefix(name, ".") || filepath.Ext(name) == ".go":
		return program{}, errorf(StatusNotFound, "%s: no such file or directory", name)
	}

	kind, err := goCommand(ctx, job, "list", "-find", "-f", "{{.Name}}", "--", name).Output()
	switch {
	case err == nil && string(bytes.TrimSpace(kind)) == "main":
		return build(ctx, job, "", name)
	case bare:
		return program{}, errorf(StatusNotFound, "%s: not found on PATH", name)
	case err == nil && len(kind) > 0:
		return program{}, errorf(StatusNotExecutable, "%s: not a main package", name)
	}
	return program{}, errorf(StatusNotFound, "%s: no such file, directory or Go package", name)
}

// build compiles target, as seen from dir, into a temporary directory. What
// the compiler has to say goes to the job's Stderr.
func build(ctx context.Context, job Job, dir, target string) (_ program, err error) {
	scratch, err := os.MkdirTemp(os.Getenv("GOTMPDIR"), "tagwire-run-")
	if err == nil {
		scratch, err = filepath.Abs(scratch)
	}
	if err != nil {
		return program{}, errorf(StatusNotExecutable, "cannot build %s: %w", job.Program, err)
	}
	prog := program{Scratch: scratch}
	defer func() {
		if err != nil {
			prog.remove()
		}
	}()

	// Given a directory, go names the executable, and refuses a library.
	bin := filepath.Join(scratch, "bin")
	args := []string{"build", "-buildvcs=false", "-o", bin + string(filepath.Separator)}
	if job.Debug.on() {
		args = append(args, "-gcflags=all=-N -l") // no optimisation and no inlining, as "dlv debug" builds
	}
	cmd := goCommand(ctx, job, append(args, "--", target)...)
	cmd.Dir, cmd.Stderr = dir, job.Stderr
	cmd.Env = append(cmd.Env, "GOTMPDIR="+scratch) // an interrupted build leaves its files
	if err := cmd.Run(); errors.Is(err, exec.ErrNotFound) {
		return program{}, errorf(StatusNotFound, "cannot build %s: the go command is not on PATH", job.Program)
	} else if err != nil {
		return program{}, errorf(StatusNotExecutable, "cannot build %s: go build: %w", job.Program, err)
	}
	built, err := os.ReadDir(bin)
	if err != nil || len(built) != 1 {
		return program{}, errorf(StatusNotExecutable, "cannot build %s: it is not one main package", job.Program)
	}
	prog.Name = built[0].Name()
	prog.Path = filepath.Join(bin, prog.Name)
	return prog, nil
}

func goCommand(ctx context.Context, job Job, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(os.Environ(), job.Env...)
	cmd.WaitDelay = time.Second // for compilers that outlive a killed go command
	return cmd
}
