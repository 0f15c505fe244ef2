//go:build !linux

package main

import (
	"errors"
	"os/exec"
)

func killAsGroup(*exec.Cmd) {}

func usableCores() ([]int, error) {
	return nil, errors.New("measuring needs Linux; --load works anywhere")
}
