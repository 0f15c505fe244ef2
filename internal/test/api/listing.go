package main

import (
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A section is what users can reach of one package.
type section struct {
	pkg          *types.Package
	imports      map[string]bool
	declarations map[string]string // by name
}

// list returns the exported declarations of the packages.
func list(public []*types.Package) (string, error) {
	parts := []string{"// The public API. Written by scripts/api.\n"}
	byPath := func(a, b *types.Package) int { return strings.Compare(a.Path(), b.Path()) }
	for _, pkg := range slices.SortedFunc(slices.Values(public), byPath) {
		s := &section{pkg, make(map[string]bool), make(map[string]string)}
		for _, name := range pkg.Scope().Names() {
			if obj := pkg.Scope().Lookup(name); obj.Exported() {
				s.declare(obj)
			}
		}
		for path := range s.imports {
			if isInternal(path) {
				return "", fmt.Errorf("the API of %s shows a type of %s", pkg.Path(), path)
			}
		}
		text, err := format.Source([]byte(s.String()))
		if err != nil {
			return "", fmt.Errorf("listing %s: %w", pkg.Path(), err)
		}
		parts = append(parts, string(text))
	}
	return strings.Join(parts, "\n"), nil
}

func (s *section) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "package %s // import %q\n", s.pkg.Name(), s.pkg.Path())
	for _, path := range slices.Sorted(maps.Keys(s.imports)) {
		fmt.Fprintf(&b, "import %q\n", path)
	}
	for _, name := range slices.Sorted(maps.Keys(s.declarations)) {
		fmt.Fprintln(&b, s.declarations[name])
	}
	return b.String()
}

func (s *section) declare(obj types.Object) {
	name := obj.Name()
	if _, ok := s.declarations[name]; ok {
		return
	}
	s.declarations[name] = "" // a type may refer to itself
	var text string
	switch obj := obj.(type) {
	case *types.Const:
		if basic, ok := obj.Type().(*types.Basic); !ok || basic.Info()&types.IsUntyped == 0 {
			text = s.spell(obj.Type())
		}
		text = fmt.Sprintf("const %s %s = %s", name, text, obj.Val().ExactString())
	case *types.Var:
		text = "var " + name + " " + s.spell(obj.Type())
	case *types.Func:
		text = "func " + s.function(obj)
	case *types.TypeName:
		text = "type " + name + s.definition(obj.Type())
	}
	s.declarations[name] = text
}

// function returns a name and its signature.
func (s *section) function(f *types.Func) string {
	return f.Name() + strings.TrimPrefix(s.spell(f.Type()), "func")
}

// definition returns what follows the name in the declaration of a type, and its methods.
func (s *section) definition(t types.Type) string {
	if alias, ok := t.(*types.Alias); ok {
		return s.parameters(alias.TypeParams()) + " = " + s.spell(alias.Rhs())
	}
	named := t.(*types.Named)
	var body string
	switch under := named.Underlying().(type) {
	case *types.Struct:
		body = "struct {\n" + s.fields(under) + "}"
	case *types.Interface:
		body = "interface {\n" + s.elements(under) + "}"
	default:
		body = s.spell(under)
	}
	lines := []string{s.parameters(named.TypeParams()) + " " + body}
	byName := func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) }
	for _, m := range slices.SortedFunc(named.Methods(), byName) {
		if m.Exported() {
			lines = append(lines, fmt.Sprintf("func (%s) %s", s.spell(m.Signature().Recv().Type()), s.function(m)))
		}
	}
	return strings.Join(lines, "\n")
}

func (s *section) parameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var each []string
	for p := range list.TypeParams() {
		each = append(each, p.Obj().Name()+" "+s.spell(p.Constraint()))
	}
	return "[" + strings.Join(each, ", ") + "]"
}

// fields lets one blank field stand for the hidden ones, which decide only whether
// values can be compared.
func (s *section) fields(t *types.Struct) string {
	var shown, hidden string
	for i := range t.NumFields() {
		f := t.Field(i)
		switch {
		case f.Embedded() && (f.Exported() || promotes(f.Type())):
			shown += s.spell(f.Type())
		case f.Exported():
			shown += f.Name() + " " + s.spell(f.Type())
		case types.Comparable(t):
			hidden = "_ struct{}\n"
			continue
		default:
			hidden = "_ [0]func()\n"
			continue
		}
		if tag := t.Tag(i); tag != "" {
			shown += fmt.Sprintf(" %#q", tag)
		}
		shown += "\n"
	}
	return shown + hidden
}

// promotes reports whether embedding t may add an exported field or method.
func promotes(t types.Type) bool {
	if p, ok := t.(*types.Pointer); ok {
		t = p.Elem()
	}
	switch under := t.Underlying().(type) {
	case *types.Interface:
		return true
	case *types.Struct:
		for f := range under.Fields() {
			if f.Exported() || f.Embedded() {
				return true
			}
		}
	}
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if m.Obj().Exported() {
			return true
		}
	}
	return false
}

// elements lets one method stand for the hidden ones, which only keep other packages
// from implementing the interface.
func (s *section) elements(t *types.Interface) string {
	var shown, hidden string
	for embedded := range t.EmbeddedTypes() {
		shown += s.spell(embedded) + "\n"
	}
	for m := range t.ExplicitMethods() {
		if m.Exported() {
			shown += s.function(m) + "\n"
		} else {
			hidden = "unexported()\n"
		}
	}
	return shown + hidden
}

// ownName matches a type of the section's own package, as spell first writes it.
var ownName = regexp.MustCompile(`@\.(\w+)`)

// spell returns a type as this package would write it. So that the listing type-checks, it
// records the imports that the type needs and declares the unexported types that it names.
func (s *section) spell(t types.Type) string {
	text := types.TypeString(t, func(other *types.Package) string {
		if other.Path() == s.pkg.Path() {
			return "@"
		}
		s.imports[other.Path()] = true
		return other.Name()
	})
	for _, match := range ownName.FindAllStringSubmatch(text, -1) {
		s.declare(s.pkg.Scope().Lookup(match[1]))
	}
	return ownName.ReplaceAllString(text, "$1")
}
