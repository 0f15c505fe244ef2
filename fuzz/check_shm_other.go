//go:build !linux

package fuzz

func shmChecks() []check { return nil }
