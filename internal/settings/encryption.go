package settings

import (
	"errors"
	"slices"
)

// Encryption is the value of TAGWIRE_ENCRYPT.
type Encryption uint8

// The values of TAGWIRE_ENCRYPT.
const (
	EncryptAuto Encryption = iota // TLS, unless the connection is over loopback
	EncryptOn                     // TLS always, and no lane that cannot encrypt
	EncryptOff                    // TLS only if the peer asks for it
)

func encryption(text string) (Encryption, error) {
	on, err := onOff(text)
	if on {
		return EncryptOn, err
	}
	return EncryptOff, err
}

// EveryLaneLinked is set, before any worker is made, by a build that links every
// lane. Its user did not choose those lanes by importing them.
var EveryLaneLinked bool

var (
	errNotSelected = errors.New("WithLanes or TAGWIRE_LANES leaves it out")
	errInTheClear  = errors.New("TAGWIRE_ENCRYPT is on, and this lane does not encrypt what it sends")
	errNotNamed    = errors.New("it does not encrypt what it sends: if you trust its network, name it in TAGWIRE_LANES or set TAGWIRE_ENCRYPT=off")
)

// CheckLane says why the settings rule a lane out, or returns nil if they allow it.
// A confidential lane is one that puts nothing on a network in the clear.
func (v *Values) CheckLane(name string, confidential bool) error {
	named := slices.Contains(v.Lanes, name)
	switch {
	case v.Lanes != nil && !named:
		return errNotSelected
	case confidential || v.Encrypt == EncryptOff:
		return nil
	case v.Encrypt == EncryptOn:
		return errInTheClear
	case EveryLaneLinked && !named:
		return errNotNamed
	}
	return nil
}
