package golden

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Secret is the secret of every key in the vectors.
const Secret = "open sesame"

// maxDepth bounds the search for the top of the module from a test's directory.
const maxDepth = 6

// Vectors returns the vectors in a .hex file, by name.
func Vectors(tb testing.TB, file string) map[string][]byte {
	tb.Helper()
	vectors, name := map[string][]byte{}, ""
	for i, line := range strings.Split(Text(tb, file), "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			name = strings.Trim(line, "[]")
			continue
		}
		b, err := hex.DecodeString(strings.ReplaceAll(line, " ", ""))
		if err != nil {
			tb.Fatalf("%s:%d: %v", file, i+1, err)
		}
		if len(b) > 0 {
			vectors[name] = append(vectors[name], b...)
		}
	}
	return vectors
}

// Text returns the contents of a file, without the white space around them.
func Text(tb testing.TB, file string) string {
	tb.Helper()
	path := filepath.Join("fuzz", "testdata", "vectors", file)
	for range maxDepth {
		if data, err := os.ReadFile(path); err == nil {
			return strings.TrimSpace(string(data))
		}
		path = filepath.Join("..", path)
	}
	tb.Fatalf("cannot read fuzz/testdata/vectors/%s from this directory or one above it", file)
	return ""
}

// WithNonce runs f while crypto/rand yields nonce. The test must not be parallel.
func WithNonce(nonce []byte, f func()) {
	random := rand.Reader
	defer func() { rand.Reader = random }()
	rand.Reader = bytes.NewReader(nonce)
	f()
}

// A Script is a connection whose peer says fixed bytes. It can only be read and
// written.
type Script struct {
	net.Conn
	Written bytes.Buffer
	unread  io.Reader
}

// NewScript returns a connection whose peer says the given messages and hangs up.
func NewScript(messages ...[]byte) *Script {
	return &Script{unread: bytes.NewReader(bytes.Join(messages, nil))}
}

func (s *Script) Read(b []byte) (int, error)  { return s.unread.Read(b) }
func (s *Script) Write(b []byte) (int, error) { return s.Written.Write(b) }
