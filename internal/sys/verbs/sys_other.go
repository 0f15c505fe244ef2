//go:build !linux || !(amd64 || arm64)

package verbs

import "errors"

func mapMemory(int) ([]byte, error) { return nil, errors.ErrUnsupported }
func unmapMemory([]byte) error      { return errors.ErrUnsupported }
func setNonblock(int32) error       { return errors.ErrUnsupported }
