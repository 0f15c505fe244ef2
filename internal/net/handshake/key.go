package handshake

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
)

// A Key is what two peers must share. It does not show when printed or logged.
type Key [32]byte

const hiddenKey = "Key(hidden)"

// DeriveKey returns the key that belongs to a secret of any length: the
// HMAC-SHA256 of the secret under the fixed key "tagwire key".
func DeriveKey(secret []byte) Key {
	// FIPS 140 mode refuses a key this short. HMAC pads its key with zeros anyway,
	// so doing that here gives the same result.
	var label [sha256.BlockSize]byte
	copy(label[:], "tagwire key")
	mac := hmac.New(sha256.New, label[:])
	mac.Write(secret)
	return Key(mac.Sum(nil))
}

// RandomKey returns a key that nobody else has.
func RandomKey() Key {
	var k Key
	rand.Read(k[:])
	return k
}

// ForSession returns the key of the session that began with k and a random token.
func (k Key) ForSession(token []byte) Key {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte("tagwire resume"))
	mac.Write(token)
	return Key(mac.Sum(nil))
}

// A Keyring gives an acceptor the key that a dialer must prove.
type Keyring interface {
	KeyFor(dialer Hello) Key
}

// KeyFor makes k a [Keyring] with one key for every dialer.
func (k Key) KeyFor(Hello) Key { return k }

// String hides the key.
func (Key) String() string { return hiddenKey }

// GoString hides the key.
func (Key) GoString() string { return hiddenKey }

// Format hides the key from the verbs, such as %d, that bypass String.
func (Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, hiddenKey) }

// LogValue hides the key.
func (Key) LogValue() slog.Value { return slog.StringValue(hiddenKey) }
