package cluster

import (
	"errors"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/internal/settings"
)

// Check reports the variables that [Detect] would find malformed or at odds with one
// another. It passes over those that are missing, which a launcher may yet supply.
func Check(getenv func(name string) string, s settings.Values) error {
	e := &environment{getenv: getenv, settings: s}
	e.chosenVenue()
	for i, l := range launchers {
		if !e.has(l.rank) {
			continue
		}
		if job := l.read(e); job != nil {
			e.applySettings(job)
			e.checkAlone(job, l, launchers[i+1:])
			return e.malformation() // the variables of outer launchers go unread
		}
		if e.mustAskPMI {
			return e.malformation()
		}
	}
	for _, l := range launchers {
		if e.present(l.traces...) != nil && !e.has(l.rank) {
			l.read(e)
		}
	}
	return e.malformation()
}

func (e *environment) malformation() error {
	if e.malformed == nil {
		return nil
	}
	// A variable may have been read twice.
	return errors.New(strings.Join(slices.Compact(slices.Sorted(slices.Values(e.malformed))), "; "))
}
