//go:build !linux

package netns

import "errors"

// New fails, since namespaces need Linux.
func New(string) (Set, error) { return Set{}, errors.ErrUnsupported }

// Do fails, as New does.
func (Set) Do(func() error) error { return errors.ErrUnsupported }

// Replace fails, as New does.
func (Set) Replace(_, _ string) error { return errors.ErrUnsupported }
