package collectives_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/collectives"
)

func TestEveryMethodAcceptsANilComm(t *testing.T) {
	var c *collectives.Comm
	assert.Equal(t, collectives.NoRank, c.Rank())
	assert.Zero(t, c.Size())

	for method, call := range reflect.ValueOf(c).Methods() {
		var args []reflect.Value
		for arg := range call.Type().Ins() {
			if arg == reflect.TypeFor[context.Context]() {
				args = append(args, reflect.ValueOf(t.Context()))
			} else {
				args = append(args, reflect.Zero(arg))
			}
		}
		var results []reflect.Value
		assert.NotPanics(t, func() { results = call.Call(args) }, method.Name)
		for _, result := range results {
			if request, ok := result.Interface().(collectives.Request); ok {
				assert.ErrorContains(t, collectives.WaitAll(t.Context(), request), "the communicator is nil", method.Name)
			} else if result.Type() == reflect.TypeFor[error]() {
				err, _ := result.Interface().(error)
				assert.ErrorContains(t, err, "the communicator is nil", method.Name)
			}
		}
	}
}
