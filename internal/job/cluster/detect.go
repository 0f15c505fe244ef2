package cluster

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/settings"
)

// launchers are tried in order. They nest, as when mpirun runs in a Slurm step, so the inner
// ones come first.
var launchers = []launcher{
	manual,
	torchrun,
	openMPI,
	pmiPort,
	pmiLauncher,
	slurm,
	kubernetes,
}

// A launcher is one way in which ranks are started.
type launcher struct {
	name string
	// rank is the variable that holds the rank. If it is set, this launcher is in use.
	rank string
	// size is the variable that counts its ranks.
	size string
	// marker is a variable that only this launcher sets. It is given for launchers whose rank
	// and size variables are often left in the environment by other programs.
	marker string
	// related are variables that are an error if they are set and no launcher is in use.
	related []string
	// read describes the job, or returns nil if there is none after all. It
	// records what is wrong in e.
	read func(e *environment) *Job
}

// Detect returns the job that this process is a rank of, or nil if no launcher
// has started it. Tagwire's own variables come from s, and others from getenv.
func Detect(getenv func(name string) string, s settings.Values) (*Job, error) {
	return (&environment{getenv: getenv, settings: s}).detect()
}

func (e *environment) detect() (*Job, error) {
	for i, l := range launchers {
		if !e.has(l.rank) {
			continue
		}
		job := l.read(e)
		if job != nil {
			e.applySettings(job)
			e.checkAlone(job, l, launchers[i+1:])
		}
		if err := e.err(l.rank); err != nil {
			return nil, fmt.Errorf("%s: %w", l.name, err)
		}
		if e.mustAskPMI {
			return nil, errAskPMI
		}
		if job != nil {
			e.complete(job, l)
			return job, nil
		}
	}
	for _, l := range launchers {
		if related := e.present(l.related...); related != nil && !e.has(l.rank) {
			return nil, fmt.Errorf("the environment has %s but not %s, and no launcher gives a rank: start the program with one, such as \"tagwire run\", or unset %[1]s to run alone",
				list(related), l.rank)
		}
	}
	return nil, nil
}

// complete fills in what is the same for every launcher.
func (e *environment) complete(job *Job, l launcher) {
	job.Launcher, job.secret, job.configDir = l.name, e.settings.Secret, os.UserConfigDir
	job.rankID = digestOf(job.identity, job.discovery, job.Rank, e.get("PMI_FD"))
	if err := e.checkParent(job.rankID, l.rank, l.size); err != nil {
		job.checkInherited = func() error { return err }
	}
}

// applySettings lets TAGWIRE_ID or TAGWIRE_ROOT replace the launcher's discovery.
func (e *environment) applySettings(job *Job) {
	s := e.settings
	if s.Size >= 0 && s.Size != job.Size && e.valid() {
		e.reject("TAGWIRE_SIZE is %d, but the launcher has started %d ranks: unset it", s.Size, job.Size)
	}
	switch chosen := e.chosenDiscovery(); {
	case chosen != nil:
		job.discovery, job.OneHost, job.checkReachable = chosen, onLoopback(chosen), nil
	case job.discovery == nil && job.Size > 1 && e.valid():
		e.fail("%s", job.advice)
	}
	job.OneHost = job.OneHost || job.Size == 1
}

// onLoopback reports whether the root that the user has named is reachable only on loopback.
func onLoopback(chosen discovery) bool {
	switch v := chosen.(type) {
	case knownPort:
		return isLoopback(v.hosts[0])
	case runningRoot:
		t, _ := bootstrap.Unpack(v) // parseID has checked it
		return t.Target().Loopback
	}
	return false
}

// chosenDiscovery returns the discovery that the settings name, or nil if they name no valid
// one.
func (e *environment) chosenDiscovery() (v discovery) {
	var err error
	switch s := e.settings; {
	case s.ID != "" && s.Root != "":
		err = errors.New("TAGWIRE_ID and TAGWIRE_ROOT both say where the ranks meet: unset one")
	case s.ID != "":
		v, err = parseID(s.ID)
	case s.Root != "":
		v, err = parseRoot(s.Root)
	}
	if err != nil {
		e.reject("%v", err)
	}
	return v
}

// checkAlone refuses a job of one rank if another launcher's variables say that there are
// more. l's variables are then probably stale, and each rank would run alone.
func (e *environment) checkAlone(job *Job, l launcher, others []launcher) {
	if job.Size != 1 || l.marker == "" || e.has(l.marker) {
		return
	}
	for _, other := range others {
		if n, _ := strconv.Atoi(e.get(other.size)); n > 1 && e.has(other.rank) {
			e.reject("%s=1 contradicts %s=%d: unset %s and %[1]s to join the larger job, or set TAGWIRE_RANK=0 and TAGWIRE_SIZE=1 to run alone",
				l.size, other.size, n, l.rank)
			return
		}
	}
}

// list joins names as in a sentence.
func list(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
