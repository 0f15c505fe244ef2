// Diff compares two listings of the API with apidiff, and fails if the second would
// break a program that was written for the first, unless the changelog records that
// break. It is a module of its own so that users do not depend on apidiff.
//
// Usage:
//
//	diff OLD NEW CHANGELOG
package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"maps"
	"os"
	pathpkg "path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: diff OLD NEW CHANGELOG")
	}
	var texts [3]string
	for i, name := range os.Args[1:] {
		text, err := os.ReadFile(name)
		if err != nil {
			log.Fatal(err)
		}
		texts[i] = string(text)
	}
	broken, err := incompatible(texts[0], texts[1])
	if err != nil {
		log.Fatal(err)
	}
	broken = unrecorded(broken, texts[2])
	for _, change := range broken {
		log.Printf("incompatible: %s; to make this break, name `%s` in the first section of %s", change, subject(change), os.Args[3])
	}
	if len(broken) > 0 {
		os.Exit(1)
	}
}

// incompatible returns the breaking changes between two listings.
func incompatible(before, after string) ([]string, error) {
	old, current := parse(before), parse(after)
	if len(old.sources) == 0 {
		return nil, errors.New("the old listing has no package")
	}
	var broken []string
	for _, path := range slices.Sorted(maps.Keys(old.sources)) {
		if current.sources[path] == "" {
			broken = append(broken, path+": removed")
			continue
		}
		was, errOld := old.Import(path)
		is, errNew := current.Import(path)
		if err := errors.Join(errOld, errNew); err != nil {
			return nil, err
		}
		for _, change := range apidiff.Changes(was, is).Changes {
			if !change.Compatible {
				broken = append(broken, path+": "+change.Message)
			}
		}
	}
	return broken, nil
}

// unrecorded returns the changes whose subjects the changelog's first section does not name.
func unrecorded(changes []string, changelog string) []string {
	_, newest, _ := strings.Cut(changelog, "\n## ")
	newest, _, _ = strings.Cut(newest, "\n## ")
	return slices.DeleteFunc(changes, func(change string) bool { return strings.Contains(newest, "`"+subject(change)+"`") })
}

// decoration is what a receiver has around its type's name, as in (*Posted[T]).
var decoration = regexp.MustCompile(`[(*)]|\[.*\]`)

// subject returns the name of what has changed, such as rndv.Sender.Next.
func subject(change string) string {
	parts := strings.SplitN(change, ": ", 3)
	pkg := pathpkg.Base(parts[0])
	if len(parts) < 3 { // the whole package is gone
		return pkg
	}
	return pkg + "." + decoration.ReplaceAllString(parts[1], "")
}

// A listing imports the packages that it declares, and the standard library.
type listing struct {
	sources map[string]string // by import path
	checked map[string]*types.Package
}

var (
	packageClause = regexp.MustCompile(`(?m)^package \w+ // import "(.+)"$`)
	standard      = importer.Default()
)

func parse(text string) listing {
	l := listing{make(map[string]string), make(map[string]*types.Package)}
	for _, at := range slices.Backward(packageClause.FindAllStringSubmatchIndex(text, -1)) {
		l.sources[text[at[2]:at[3]]], text = text[at[0]:], text[:at[0]]
	}
	return l
}

func (l listing) Import(path string) (*types.Package, error) {
	if l.sources[path] == "" {
		return standard.Import(path)
	}
	if pkg := l.checked[path]; pkg != nil {
		return pkg, nil
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, l.sources[path], 0)
	if err != nil {
		return nil, err
	}
	for _, declaration := range file.Decls {
		if f, ok := declaration.(*ast.FuncDecl); ok {
			f.Body = new(ast.BlockStmt) // a generic function must have one
		}
	}
	config := types.Config{Importer: l, IgnoreFuncBodies: true}
	l.checked[path], err = config.Check(path, files, []*ast.File{file}, nil)
	if err != nil {
		return nil, fmt.Errorf("the listing is not valid Go: %w", err)
	}
	return l.checked[path], nil
}
