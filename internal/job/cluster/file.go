package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
)

// maxIDText bounds what is read from a store. It is more than the text of an ID takes.
const maxIDText = 256

// A sharedFile is discovery through the file at this path, which only its owner can read. The
// file exists while rank 0 waits. One that a killed job has left is replaced.
type sharedFile string

func (f sharedFile) meet(ctx context.Context, v participant) ([][]byte, error) {
	b := &fileStore{path: string(f), private: v.secret == nil}
	defer b.close()
	// Two jobs may have been given one path. Their identities keep them from mixing.
	payloads, err := v.meetAt(ctx, b, fixedSecret(append([]byte(v.identity), v.secret...)))
	if err != nil {
		err = fmt.Errorf("meeting through TAGWIRE_ROOT=%s: %w", string(f), adviseOnRefusal(err, setSecretAdvice))
	}
	return payloads, err
}

type fileStore struct {
	path    string
	private bool // the posted ID is enough to join, so only this user may have access to the file
	posted  string
}

func (b *fileStore) post(ctx context.Context, id string) error {
	if _, _, err := b.contents(); err != nil && !errors.Is(err, bootstrap.ErrAbsent) {
		return err
	}
	// The rename makes the file appear whole.
	temp, err := writeTemp(b.path, id)
	if err != nil {
		return err
	}
	if err := os.Rename(temp, b.path); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	b.posted = id
	if _, err := b.read(ctx); err != nil && !errors.Is(err, bootstrap.ErrAbsent) {
		return err // some file systems ignore the mode that is asked for
	}
	return nil
}

// writeTemp writes a new file of mode 0600 beside path, and returns its name.
func writeTemp(path, contents string) (string, error) {
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return "", err
	}
	_, err = temp.WriteString(contents)
	err = errors.Join(err, temp.Sync(), temp.Close())
	if err != nil {
		return "", errors.Join(err, os.Remove(temp.Name()))
	}
	return temp.Name(), nil
}

func (b *fileStore) read(context.Context) (string, error) {
	id, info, err := b.contents()
	if err == nil && b.private {
		err = checkPrivate(b.path, info)
	}
	return id, err
}

// contents returns the ID in the file, whoever has written it.
func (b *fileStore) contents() (string, fs.FileInfo, error) {
	// An NFS client remembers for up to a minute that a file was missing, unless its folder is opened.
	if folder, err := os.Open(filepath.Dir(b.path)); err == nil {
		folder.Close()
	}
	info, err := os.Stat(b.path)
	if err == nil && !info.Mode().IsRegular() {
		return "", nil, fmt.Errorf("%s is not a plain file: name a file that does not exist yet", b.path)
	}
	file, err := os.Open(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("%w: %w", bootstrap.ErrAbsent, err)
	} else if err != nil {
		return "", nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxIDText))
	switch {
	case err != nil:
		return "", nil, err
	case len(text) == 0: // as mktemp leaves it
		return "", nil, fmt.Errorf("%w: %s is empty", bootstrap.ErrAbsent, b.path)
	}
	if _, err := bootstrap.ParseID(string(text)); err != nil {
		return "", nil, fmt.Errorf("%s holds something else than a job's ID, and is left as it is: name a file that does not exist yet", b.path)
	}
	info, err = file.Stat()
	return string(text), info, err
}

// close removes the file, if it is still this rank's.
func (b *fileStore) close() {
	if b.posted == "" {
		return
	}
	if id, _, _ := b.contents(); id == b.posted {
		_ = os.Remove(b.path) // what it holds is of no use any more
	}
}
