//go:build !linux

package fuzz_test

import "testing"

func shmParsers(*testing.F) []parser { return nil }
