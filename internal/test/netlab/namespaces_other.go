//go:build !linux

package netlab

import "errors"

func newNamespaces(string) (namespaces, error) { return nil, errors.ErrUnsupported }

func (namespaces) do(func() error) error { return errors.ErrUnsupported }

func mountOver(_, _ string) error { return errors.ErrUnsupported }
