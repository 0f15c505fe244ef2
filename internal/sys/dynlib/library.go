package dynlib

// A Library is a shared object and the functions that a binding needs from it.
type Library struct {
	File string
	// Global lets the libraries that this one loads see its symbols.
	Global bool
	// Err is wrapped by every error of Load.
	Err error
	// Install and Upgrade tell the user what to do about a file that cannot be loaded,
	// and about one that lacks a function.
	Install, Upgrade string

	Functions []*Function
}

// A Function is an entry point of a library. Addr is zero until the library is loaded.
type Function struct {
	Name string
	Addr uintptr
}

// Declare names a function for [Library.Load] to find.
func (l *Library) Declare(name string) *Function {
	f := &Function{Name: name}
	l.Functions = append(l.Functions, f)
	return f
}
