// Package selftest is "tagwire info --check". It finds out whether programs can use each lane
// on this machine, and what the user can do if they cannot.
//
// [Check.Run] checks the settings, tries each lane, and looks at the system's limits. A lane
// is tried by two sides, which each call [RunSide] in a process of their own, so that a driver
// that hangs or crashes fails one result and not the whole check. The sides listen only on
// loopback, whatever the settings say.
package selftest
