// Package mpiref has only tests, which hold package collectives to a real MPI.
//
// They compile testdata/reference.c, which puts seeded inputs through every collective
// that both libraries have and records what each rank gets. The same inputs must
// then give the same numbers here, under every algorithm. testdata/windows.c does
// the same for windows.
//
// They need Open MPI: mpicc and mpiexec on PATH, or an installation whose prefix
// is in TWTEST_MPI, and gcc.
package mpiref
