package cluster

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unicode/utf16"
)

// The limits on the length of the key file, in bytes.
const minKey, maxKeyFile = 16, 4096

// errNoKeyFile reports a home that is missing or read-only.
var errNoKeyFile = errors.New("there is no key file, and none can be made")

// userFolder returns the folder of the user's key file, which may not exist yet.
func (j *Job) userFolder() (string, error) {
	dir, err := j.configDir()
	return filepath.Join(dir, "tagwire"), err
}

// loadKeyFile returns the secret in the user's key file. It makes the file if there is none.
func loadKeyFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		// Another rank may make it first, and over NFS a link can succeed and still report an error.
		failure := createKeyFile(path)
		info, err = os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("%w at %s (%w)", errNoKeyFile, path, cmp.Or(failure, err))
		}
	}
	if !info.Mode().IsRegular() || info.Size() > maxKeyFile {
		return nil, fmt.Errorf("the key file %s is not a plain file of at most %d bytes: remove it, and a new one will be made", path, maxKeyFile)
	}
	if err := checkPrivate(path, info); err != nil {
		return nil, fmt.Errorf("the key file %w", err)
	}
	contents, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the key file: %w", err)
	}
	key := keyText(contents)
	if len(key) < minKey {
		return nil, fmt.Errorf("the key file %s holds fewer than %d characters: copy it again, or remove it and a new one will be made", path, minKey)
	}
	return key, nil
}

// createKeyFile writes a temporary file and links it into place. The key file thus appears
// whole and is never replaced, however many hosts of a network file system try at once.
func createKeyFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := writeTemp(path, rand.Text()+rand.Text()+"\n")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp) }() // one that is left is as private as the key file
	return os.Link(temp, path)
}

// keyText returns the contents of a key file without what editors and shells add:
// white space at the ends, a byte order mark, and the UTF-16 of Windows PowerShell.
func keyText(contents []byte) []byte {
	if rest, ok := bytes.CutPrefix(contents, []byte{0xff, 0xfe}); ok {
		units := make([]uint16, len(rest)/2)
		_, _ = binary.Decode(rest, binary.LittleEndian, units) // rest is long enough
		contents = []byte(string(utf16.Decode(units)))
	}
	return bytes.TrimSpace(bytes.TrimPrefix(contents, []byte("\ufeff")))
}
