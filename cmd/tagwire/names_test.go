package main

import (
	"cmp"
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/bench"
	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/worker"
)

const namesFile = "../../api/names.txt"

var writeNames = flag.Bool("write-names", false, "rewrite api/names.txt")

// documents are the types that are shown as JSON.
var documents = map[string]reflect.Type{
	"bench":                reflect.TypeFor[bench.Result](),
	"run":                  reflect.TypeFor[launch.Event](),
	"info":                 reflect.TypeFor[infoReport](),
	"info --check":         reflect.TypeFor[checkReport](),
	"--version":            reflect.TypeFor[build](),
	"collectives.Snapshot": reflect.TypeFor[collectives.Snapshot](),
	"worker.Snapshot":      reflect.TypeFor[worker.Snapshot](),
}

func TestListedNamesAreKept(t *testing.T) {
	changelog, err := os.ReadFile("../../CHANGELOG.md")
	require.NoError(t, err)
	newest := strings.Split(string(changelog), "\n## ")[1]
	for _, gone := range without(listedNames(t), currentNames()) {
		_, name, _ := strings.Cut(strings.TrimSpace(gone), " ")
		assert.True(t, strings.Contains(newest, "`"+name+"`"), "users rely on `%s`: keep it, or name it in the first section of CHANGELOG.md", name)
	}
}

func TestEveryNameIsListed(t *testing.T) {
	if *writeNames {
		all := slices.Sorted(slices.Values(currentNames()))
		require.NoError(t, os.WriteFile(namesFile, []byte(strings.Join(slices.Compact(all), "")), 0o644))
	}
	assert.Empty(t, without(currentNames(), listedNames(t)), "run scripts/api update")
}

func without(names, others []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(others, name) })
}

func listedNames(t *testing.T) []string {
	t.Helper()
	text, err := os.ReadFile(namesFile)
	require.NoError(t, err)
	return slices.Collect(strings.Lines(string(text)))
}

// currentNames returns a line for each name that a user's script may contain.
func currentNames() []string {
	var n names
	n.addCommand(newRootCommand(io.Discard, io.Discard))
	for _, s := range settings.All() {
		n.add("setting %s", s.Name)
	}
	for name, document := range documents {
		n.addJSON(name+" ", document)
	}
	return n
}

type names []string

func (n *names) add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format+"\n", args...)) }

func (n *names) addCommand(cmd *cobra.Command) {
	if cmd.Hidden {
		return
	}
	path := cmd.CommandPath()
	n.add("command %s", path)
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value := " VALUE"
		if f.NoOptDefVal != "" {
			value = ""
		}
		n.add("command %s --%s%s", path, f.Name, value)
		if f.Shorthand != "" {
			n.add("command %s -%s%s", path, f.Shorthand, value)
		}
	})
	for _, sub := range cmd.Commands() {
		n.addCommand(sub)
	}
}

// addJSON adds the path of each value within t, as jq would write it, and its type.
func (n *names) addJSON(path string, t reflect.Type) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		n.addJSON(path, t.Elem())
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), kind == reflect.String:
		n.add("json %s string", path)
	case t.Implements(reflect.TypeFor[json.Marshaler]()), kind == reflect.Interface:
		n.add("json %s any", path)
	case kind == reflect.Slice, kind == reflect.Array:
		n.addJSON(path+"[]", t.Elem())
	case kind == reflect.Map:
		n.addJSON(path+"[KEY]", t.Elem())
	case kind == reflect.Struct:
		for f := range t.Fields() {
			name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
			if slices.Contains(strings.Split(options, ","), "string") {
				f.Type = reflect.TypeFor[string]()
			}
			if f.Anonymous && name == "" {
				n.addJSON(path, f.Type)
			} else if f.IsExported() && name != "-" {
				n.addJSON(path+"."+cmp.Or(name, f.Name), f.Type)
			}
		}
	case kind == reflect.Bool:
		n.add("json %s boolean", path)
	default:
		n.add("json %s number", path)
	}
}
