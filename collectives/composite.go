package collectives

import (
	"reflect"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// A composite is a call that is made of other collectives. The first of those has a type of
// element that no other call uses, so errors can give the name that the user knows.
type composite uint8

const (
	partOfSplit composite = iota + 1
	partOfGrid
	partOfAllToAllNew
	partOfNewWindow
	partOfGrow
)

var composites = [...]struct {
	name string
	// These two are in the signature of its first collective.
	kind schedule.Kind
	code uint64
}{
	partOfSplit:       {"Split", schedule.AllGather, typeCodeOf[splitChoice]()},
	partOfGrid:        {"Grid", schedule.AllGather, typeCodeOf[gridShape]()},
	partOfAllToAllNew: {"AllToAllNew", schedule.AllToAll, typeCodeOf[blockLength]()},
	partOfNewWindow:   {"NewWindow", schedule.AllGather, typeCodeOf[windowOffer]()},
	partOfGrow:        {"Grow", schedule.AllGather, typeCodeOf[growOffer]()},
}

func typeCodeOf[T any]() uint64 { return typeCode(reflect.TypeFor[T](), mem.Of[T](nil).ElemID(), Op{}) }

// compositeName returns the name of the composite that begins with a collective, if there is one.
func compositeName(kind schedule.Kind, code uint64) (string, bool) {
	for _, c := range composites[1:] {
		if c.kind == kind && c.code == code {
			return c.name, true
		}
	}
	return "", false
}
