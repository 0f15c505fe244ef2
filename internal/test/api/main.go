package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const module = "github.com/tagwire/tagwire"

func main() {
	log.SetFlags(0)
	public, err := load()
	if err != nil {
		log.Fatal(err)
	}
	text, err := list(public)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(text)
}

// load returns the packages that another module can import, except the examples, which may change.
func load() ([]*types.Package, error) {
	all, err := goList(module + "/...")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, p := range all {
		example := strings.HasPrefix(p.ImportPath, module+"/examples/")
		if p.Name != "main" && !example && !isInternal(p.ImportPath) {
			paths = append(paths, p.ImportPath)
		}
	}
	built, err := goList(append([]string{"-export"}, paths...)...)
	if err != nil {
		return nil, err
	}
	exports := make(map[string]string)
	for _, p := range built {
		exports[p.ImportPath] = p.Export
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
	public := make([]*types.Package, len(paths))
	for i, path := range paths {
		public[i], err = compiled.Import(path)
		if err != nil {
			return nil, err
		}
	}
	return public, nil
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

type listedPackage struct{ ImportPath, Name, Export string }

func goList(args ...string) ([]listedPackage, error) {
	cmd := exec.Command("go", append([]string{"list", "-buildvcs=false", "-json"}, args...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	var packages []listedPackage
	for d := json.NewDecoder(bytes.NewReader(out)); d.More(); {
		var p listedPackage
		if err := d.Decode(&p); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		packages = append(packages, p)
	}
	return packages, nil
}
