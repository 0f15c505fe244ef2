package settings

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// endless stands for no limit, where a limit must be positive.
const endless = 100 * 365 * 24 * time.Hour

// An Override gives a setting a value that takes precedence over the environment's. Name may
// lack the prefix, be in any case and have "-" for "_", as in "eager-limit".
type Override struct{ Name, Value string }

// Load returns the settings: the defaults, changed by the environment, changed
// by the overrides in order. Only the value that wins is parsed, and an empty
// one means the default. The error reports every bad value and unknown name;
// the fields of the good settings are filled in even then.
func Load(overrides ...Override) (Values, error) {
	given := environment(runtime.GOOS)
	for _, o := range overrides {
		given[canonical(o.Name)] = o.Value
	}

	var v Values
	var problems []string
	for _, s := range table {
		if err := s.set(&v, given[s.Name]); err != nil {
			problems = append(problems, err.Error())
		}
		delete(given, s.Name)
	}
	if v.Debugger {
		v.Liveness, v.ConnectTimeout = 0, endless
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		problems = append(problems, unknown(name))
	}
	if len(problems) > 0 {
		return v, errors.New(strings.Join(problems, "; "))
	}
	return v, nil
}

func (s Setting) set(v *Values, text string) error {
	if s.blank(text) {
		text = s.Default
	}
	switch err := s.parse(v, text); {
	case err == nil:
		return nil
	case s.Secret:
		return fmt.Errorf("%s: %w", s.Name, err)
	default:
		return fmt.Errorf("%s=%q: %w", s.Name, text, err)
	}
}

// environment returns the variables that are meant as settings. On Windows their
// names may be in any case.
func environment(system string) map[string]string {
	vars := make(map[string]string)
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if system == "windows" {
			name = strings.ToUpper(name)
		}
		if strings.HasPrefix(name, Prefix) && !isServiceLink(name, value) {
			vars[name] = value
		}
	}
	return vars
}

var (
	serviceLinkName = regexp.MustCompile(`_SERVICE_HOST$|_SERVICE_PORT(_|$)|_PORT_\d+_(TCP|UDP|SCTP)(_|$)`)
	serviceLinkURL  = regexp.MustCompile(`^(tcp|udp|sctp)://`)
)

// isServiceLink reports whether a variable is one of those that Kubernetes
// gives to every pod in a namespace with a Service named tagwire-something.
func isServiceLink(name, value string) bool {
	return serviceLinkName.MatchString(name) || strings.HasSuffix(name, "_PORT") && serviceLinkURL.MatchString(value)
}

// canonical returns the variable that an override's name stands for.
func canonical(name string) string {
	name = strings.ToUpper(strings.ReplaceAll(strings.TrimSpace(name), "-", "_"))
	return Prefix + strings.TrimPrefix(name, Prefix)
}

// unknown describes a name that is not in the table. It leaves the value out, since the name
// may be a misspelling of a secret setting.
func unknown(name string) string {
	// The shared prefix would make every name look close to every other.
	known := make([]string, len(table))
	for i, s := range table {
		known[i] = strings.TrimPrefix(s.Name, Prefix)
	}
	if near := Suggest(strings.TrimPrefix(name, Prefix), known); near != "" {
		return fmt.Sprintf("unknown setting %s (did you mean %s?)", name, Prefix+near)
	}
	return fmt.Sprintf(`unknown setting %s ("tagwire info" lists them all)`, name)
}
