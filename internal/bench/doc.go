// Package bench holds the tests of "tagwire bench", and what each rank does to
// run one. It uses package collectives as any program would.
//
// A test is a step that all ranks repeat together. For each size, [Run] warms
// up, doubles the number of steps until a round lasts 20 ms or more, and reports
// the median of five rounds, each timed by its slowest rank. It then runs one
// more step into cleared buffers and checks every element.
//
// A new test takes one row of the table in tests.go, and the step that it names.
package bench
