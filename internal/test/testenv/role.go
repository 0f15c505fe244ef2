package testenv

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

const (
	// roleVariable tells a child which role to play.
	roleVariable = "TWTEST_ROLE"
	// A child's pipe shares its standard output. These marks begin a line of the
	// pipe, and the line that says that the role has returned.
	pipeMark = "\x00pipe "
	doneMark = "\x00done"
	maxLine  = 64 << 20
)

// A Role is the part of a test that another process plays.
type Role struct {
	tb   testing.TB
	name string
	play func(tb testing.TB, parent *Pipe)

	started []*Process
}

// NewRole declares a role, under a name that is unique within the test. In a
// child that was started for this role it calls play, and does not return.
func NewRole(tb testing.TB, name string, play func(tb testing.TB, parent *Pipe)) *Role {
	r := &Role{tb: tb, name: name, play: play}
	if os.Getenv(roleVariable) == r.key() {
		parent := newPipe(tb, func(line []byte) { fmt.Printf("%s%s\n", pipeMark, line) })
		go readParent(parent)
		play(tb, parent)
		fmt.Println(doneMark)
		tb.SkipNow()
	}
	return r
}

// IsChild reports whether this process was started to play a role.
func IsChild() bool { return os.Getenv(roleVariable) != "" }

func (r *Role) key() string { return r.tb.Name() + " " + r.name }

// readParent feeds a child's pipe, and ends the child when its parent has gone.
func readParent(parent *Pipe) {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		parent.in <- []byte(lines.Text())
	}
	os.Exit(1)
}

// childEnvironment returns this process's environment, for another run of the test binary.
func childEnvironment() []string {
	// The race detector sleeps for a second at exit unless it is told not to.
	return append(os.Environ(), "GORACE="+os.Getenv("GORACE")+" atexit_sleep_ms=0")
}

// arguments make the test binary run tb and no other test. The last one selects it.
func arguments(tb testing.TB) []string {
	levels := strings.Split(tb.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	pattern := strings.Join(levels, "/")
	args := []string{fmt.Sprint("-test.short=", testing.Short())}
	if _, ok := tb.(*testing.B); ok {
		return append(args, "-test.run=^$", "-test.benchtime=1x", "-test.bench="+pattern)
	}
	return append(args, "-test.run="+pattern)
}
