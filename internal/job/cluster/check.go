package cluster

import (
	"errors"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/internal/settings"
)

// Check reports the variables that [Detect] would find malformed or contradictory. It ignores
// missing ones, which a launcher may yet supply.
func Check(getenv func(name string) string, s settings.Values) error {
	e := &environment{getenv: getenv, settings: s}
	e.chosenDiscovery()
	for i, l := range launchers {
		if !e.has(l.rank) {
			continue
		}
		if job := l.read(e); job != nil {
			e.applySettings(job)
			e.checkAlone(job, l, launchers[i+1:])
			return e.malformedError() // the variables of outer launchers go unread
		}
		if e.mustAskPMI {
			return e.malformedError()
		}
	}
	for _, l := range launchers {
		if e.present(l.related...) != nil && !e.has(l.rank) {
			l.read(e)
		}
	}
	return e.malformedError()
}

func (e *environment) malformedError() error {
	if e.malformed == nil {
		return nil
	}
	// A variable may have been read twice.
	return errors.New(strings.Join(slices.Compact(slices.Sorted(slices.Values(e.malformed))), "; "))
}
