package doctest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// These checks are for what runs somewhere else: in a test or a step of CI.

var testFunction = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz|Example)\w*)\(`)

// testsIn returns the tests, benchmarks, fuzz targets and examples of a folder, or of
// a pattern that ends in "...".
func testsIn(pattern string) (names []string, err error) {
	top, below := strings.CutSuffix(pattern, "...")
	top = path.Clean(top)
	return names, fs.WalkDir(tree, top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != top && (!below || entry.Name()[0] == '.'):
			return fs.SkipDir
		case !strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		for _, m := range testFunction.FindAllSubmatch(source, -1) {
			names = append(names, string(m[1]))
		}
		return err
	})
}

func findTest(detail string) error {
	pkg, name, _ := strings.Cut(detail, " ")
	names, err := testsIn(pkg)
	if err == nil && !slices.Contains(names, name) {
		return fmt.Errorf("%s has no test %q", pkg, name)
	}
	return err
}

// findGoTest checks that the arguments of a "go test" select something in each of
// its packages, and that no alternative of a pattern is idle.
func findGoTest(args []string) error {
	var all []string
	for _, arg := range args {
		if strings.HasPrefix(arg, "./") {
			names, err := testsIn(arg)
			if len(names) == 0 {
				return errors.Join(fmt.Errorf("%s has no tests", arg), err)
			}
			all = append(all, names...)
		}
	}
	if len(all) == 0 {
		return errors.New("go test names no package")
	}
	kinds := map[string]string{"-run": "^(Test|Fuzz|Example)", "-bench": "^Benchmark", "-fuzz": "^Fuzz", "-list": "."}
	for i, arg := range args[1:] {
		kind, selects := kinds[args[i]]
		if !selects || arg == "^$" {
			continue
		}
		top, _, _ := strings.Cut(arg, "/")
		for alternative := range strings.SplitSeq(top, "|") {
			pattern, err := regexp.Compile(alternative)
			if err != nil {
				return err
			}
			ofKind := regexp.MustCompile(kind)
			if !slices.ContainsFunc(all, func(name string) bool { return ofKind.MatchString(name) && pattern.MatchString(name) }) {
				return fmt.Errorf("%s %s selects nothing", args[i], alternative)
			}
		}
	}
	return nil
}

// findStep looks for a step of CI whose title and command match two patterns.
func findStep(title, command string) error {
	script, err := fs.ReadFile(tree, ".ci/run")
	if err == nil && !regexp.MustCompile(`(?m)^\s*step "`+title+`" `+command+`$`).Match(script) {
		return fmt.Errorf(".ci/run has no step %q", title)
	}
	return err
}

// findExcerpt checks that text is lines of a file, apart from their indentation.
func findExcerpt(text, file string) error {
	source, err := os.ReadFile(filepath.Join(root, file))
	if err != nil {
		return err
	}
	if !strings.Contains("\n"+unindent(string(source)), "\n"+unindent(text)) {
		return fmt.Errorf("%s does not have these lines", file)
	}
	if path.Ext(file) != ".go" { // the tests of the bindings run their examples
		return nil
	}
	return findGoTest([]string{"./" + path.Dir(file)})
}

var indentation = regexp.MustCompile(`(?m)^[ \t]+`)

func unindent(text string) string { return indentation.ReplaceAllString(text, "") }
