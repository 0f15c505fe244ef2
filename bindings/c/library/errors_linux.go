package main

// #include "library.h"
import "C"

import (
	"context"
	"errors"
	"unsafe"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
)

var errUsage = errors.New("invalid usage")

// results gives the result for each kind of error. An error may be of several kinds, and the first counts.
var results = []struct {
	kind   error
	result C.tagwireResult_t
}{
	{collectives.ErrInvalid, C.tagwireInvalidArgument},
	{errUsage, C.tagwireInvalidUsage},
	{collectives.ErrMismatch, C.tagwireMismatch},
	{endpoint.ErrTruncated, C.tagwireTruncated},
	{context.DeadlineExceeded, C.tagwireTimeout},
	{context.Canceled, C.tagwireCancelled},
	{endpoint.ErrPeerFailed, C.tagwirePeerFailed},
	{endpoint.ErrAborted, C.tagwireAborted},
	{endpoint.ErrPeerClosed, C.tagwirePeerClosed},
	{endpoint.ErrClosed, C.tagwireInvalidUsage},
}

// report returns the result for err, and makes a failure the calling thread's last.
func report(err error) C.tagwireResult_t {
	if err == nil {
		return C.tagwireSuccess
	}
	return reportFailure(err)
}

func reportFailure(err error) C.tagwireResult_t {
	result, rank := C.tagwireResult_t(C.tagwireOtherError), collectives.NoRank
	if blamed, ok := errors.AsType[*collectives.RankError](err); ok {
		result, rank = C.tagwireAborted, blamed.Rank // the default, for a rank that has given up on a collective
	}
	for _, r := range results {
		if errors.Is(err, r.kind) {
			result = r.result
			break
		}
	}
	text := []byte(err.Error())
	return C.set_error(result, C.int(rank), (*C.char)(unsafe.Pointer(unsafe.SliceData(text))), C.size_t(len(text)))
}

func invalid(format string, args ...any) error {
	return fault.Newf(collectives.ErrInvalid, format, args...)
}

func isNull(argument string) error { return invalid("%s is NULL", argument) }
