package fault

import (
	"fmt"
	"slices"
	"strings"
)

// maxShown is how many of a Join's errors its text has.
const maxShown = 3

// Join is errors.Join for errors that may be as many as the peers. Its text has the
// first few and a count of the rest. errors.Is and errors.As see them all.
func Join(errs ...error) error {
	errs = slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil })
	if len(errs) == 0 {
		return nil
	}
	return &joined{errs}
}

type joined struct{ errs []error }

func (e *joined) Error() string {
	var parts []string
	for _, err := range e.errs[:min(len(e.errs), maxShown)] {
		parts = append(parts, err.Error())
	}
	if rest := len(e.errs) - len(parts); rest > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(parts, "; ")
}

func (e *joined) Unwrap() []error { return e.errs }
