package endpoint_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/endpoint"
)

// These types are defined by internal ones, so a change far from here can alter them.
func TestInternalTypesShowOnlyWhatIsDocumented(t *testing.T) {
	for typ, want := range map[reflect.Type][]string{
		reflect.TypeFor[endpoint.Endpoint]():       nil,
		reflect.TypeFor[endpoint.Request]():        nil,
		reflect.TypeFor[endpoint.PeerError]():      {"Peer tagmatch.PeerID", "Lane string", "Err error"},
		reflect.TypeFor[endpoint.LaneError]():      {"Lane string", "Err error"},
		reflect.TypeFor[endpoint.TruncatedError](): {"Len int", "Capacity int"},
	} {
		var shown []string
		for _, f := range reflect.VisibleFields(typ) {
			if f.IsExported() || f.Anonymous { // an embedded field would lend its methods
				shown = append(shown, f.Name+" "+f.Type.String())
			}
		}
		assert.Equal(t, want, shown, "the fields of %v", typ)
	}
}

func TestErrorsHaveOnlyTheDocumentedMethods(t *testing.T) {
	for typ, want := range map[reflect.Type][]string{
		reflect.TypeFor[*endpoint.PeerError]():      {"Error", "Unwrap"},
		reflect.TypeFor[*endpoint.LaneError]():      {"Error", "Unwrap"},
		reflect.TypeFor[*endpoint.TruncatedError](): {"Error", "Is"},
	} {
		var shown []string
		for m := range typ.Methods() {
			shown = append(shown, m.Name)
		}
		assert.Equal(t, want, shown, "the methods of %v", typ)
	}
}
