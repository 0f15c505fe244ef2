package stacks

import (
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

const module = "github.com/tagwire/tagwire/"

// dependencies begin the import paths of the packages that the library runs goroutines in.
var dependencies = []string{"github.com/quic-go/", "github.com/ebitengine/purego", "golang.org/x/"}

// An owner says whose code a frame is in.
type owner uint8

const (
	program owner = iota
	library
	system // the standard library, or one of the dependencies
)

// A build has what tells the program's packages from the others.
type build struct {
	modules []string // their paths
	binding bool     // package main is the library's own, and the program is not in Go
}

var thisBuild = sync.OnceValue(func() (b build) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return b
	}
	b.binding = strings.HasPrefix(info.Path, module+"bindings/")
	for _, m := range append(info.Deps, &info.Main) {
		b.modules = append(b.modules, m.Path)
	}
	return b
})

func (b build) owner(f frame) owner {
	root, _, nested := strings.Cut(f.function, "/")
	if !nested {
		root, _, _ = strings.Cut(root, ".")
	}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(f.function, prefix) }
	switch {
	case root == "main" && b.binding:
		return library
	case root == "main", strings.Contains(f.location, "_test.go:"), hasPrefix(module + "examples/"):
		return program
	case hasPrefix(module):
		return library
	case slices.ContainsFunc(dependencies, hasPrefix):
		return system
	case strings.Contains(root, "."), root == "command-line-arguments":
		return program
	case slices.ContainsFunc(b.modules, func(path string) bool { return hasPrefix(path+"/") || hasPrefix(path+".") }):
		return program // a module's path needs no dot
	}
	return system
}
