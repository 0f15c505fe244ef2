package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/settings"
)

// An environment reads variables and collects what is wrong with them, so that
// one error can name it all. An empty variable counts as unset.
type environment struct {
	getenv   func(string) string
	settings settings.Values

	missing, problems []string
	malformed         []string // the problems that concern a wrong value, not a missing one

	mustAskPMI bool // the variables name a PMI server, and not the rank and the size
	pmiAnswer  *Job // what that server has said
}

func (e *environment) get(name string) string {
	count := func(n int) string {
		if n < 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	switch name { // options may override these
	case "TAGWIRE_RANK":
		return count(e.settings.Rank)
	case "TAGWIRE_SIZE":
		return count(e.settings.Size)
	case "TAGWIRE_LOCAL_RANK":
		return count(e.settings.LocalRank)
	case "TAGWIRE_ID":
		return e.settings.ID
	case "TAGWIRE_ROOT":
		return e.settings.Root
	}
	return strings.TrimSpace(e.getenv(name))
}

func (e *environment) has(name string) bool { return e.get(name) != "" }

// present returns those of the names that are set.
func (e *environment) present(names ...string) (set []string) {
	for _, name := range names {
		if e.has(name) {
			set = append(set, name)
		}
	}
	return set
}

// need returns a variable that must be set.
func (e *environment) need(name string) string {
	if !e.has(name) && !slices.Contains(e.missing, name) {
		e.missing = append(e.missing, name)
	}
	return e.get(name)
}

// number returns the value of a variable that must be from least to most. Otherwise it records
// the problem and returns -1.
func (e *environment) number(name string, least, most int) int {
	text := e.need(name)
	n, err := strconv.Atoi(text)
	if err == nil && least <= n && n <= most {
		return n
	}
	if text != "" {
		e.reject("%s=%.100q: want a number from %d to %d", name, text, least, most)
	}
	return -1
}

// job returns a job with the rank and size in the named variables. localRank names the rank on
// the host, which is checked if it is set but not used.
func (e *environment) job(rank, size, localRank string) *Job {
	job := &Job{Rank: e.number(rank, 0, bootstrap.MaxSize-1), Size: e.number(size, 1, bootstrap.MaxSize)}
	for _, name := range e.present(rank, localRank) {
		if n, err := strconv.Atoi(e.get(name)); err == nil && job.Size > 0 && n >= job.Size {
			e.reject("%s=%d contradicts %s=%d: ranks run from 0 to %d", name, n, size, job.Size, job.Size-1)
		}
	}
	return job
}

// countHosts records whether a job has one host or several, if the variable that counts the ranks on this host is set.
func (e *environment) countHosts(job *Job, localSize string) {
	if job.Size > 0 && e.has(localSize) {
		job.OneHost = e.number(localSize, 1, job.Size) == job.Size
		job.manyHosts = !job.OneHost
	}
}

// identity joins the values of the variables that distinguish one job from others.
func (e *environment) identity(names ...string) string {
	var b strings.Builder
	for _, name := range names {
		fmt.Fprintf(&b, "%s=%q ", name, e.get(name))
	}
	return b.String()
}

func (e *environment) fail(format string, args ...any) {
	e.problems = append(e.problems, fmt.Sprintf(format, args...))
}

// reject is fail for a value that is wrong, as opposed to missing.
func (e *environment) reject(format string, args ...any) {
	e.fail(format, args...)
	e.malformed = append(e.malformed, fmt.Sprintf(format, args...))
}

func (e *environment) valid() bool { return e.missing == nil && e.problems == nil }

// err returns all recorded problems as one error. rank names the variable by which the
// launcher was recognised.
func (e *environment) err(rank string) error {
	problems := e.problems
	if e.missing != nil {
		problems = slices.Insert(problems, 0, fmt.Sprintf("the environment has %s but not %s: set all or none", rank, list(e.missing)))
	}
	if problems == nil {
		return nil
	}
	return errors.New(strings.Join(problems, "; "))
}
