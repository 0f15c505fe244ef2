// Package netns makes the namespaces of a test host, and runs code and programs in them.
// They have no names in the file system, so they vanish with the last process that uses them.
package netns

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// kinds are the namespaces of a host, as nsenter calls them.
var kinds = []string{"net", "uts", "mount"}

// A Set keeps the namespaces of one host alive.
type Set struct {
	files map[string]*os.File // by kind
}

// NetPath returns a name under which another process can open the network namespace.
func (s Set) NetPath() string { return s.path("net") }

func (s Set) path(kind string) string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), s.files[kind].Fd())
}

// Enter changes a command that has not started so that it runs in the namespaces.
func (s Set) Enter(cmd *exec.Cmd) error {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		return err
	}
	args := []string{nsenter, "--wd=."}
	for _, kind := range kinds {
		args = append(args, "--"+kind+"="+s.path(kind))
	}
	cmd.Args = append(append(args, "--", cmd.Path), cmd.Args[1:]...)
	cmd.Path = nsenter
	return nil
}

// Run runs a program in the namespaces with the given input, and returns its output.
func (s Set) Run(input, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(input)
	var output []byte
	err := s.Do(func() (err error) {
		output, err = cmd.CombinedOutput()
		return err
	})
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s\n%s", cmd, err, input, output)
	}
	return string(output), nil
}

// Close lets go of the namespaces.
func (s Set) Close() {
	for _, file := range s.files {
		file.Close()
	}
}
