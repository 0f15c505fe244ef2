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

// maxPosting is more than the text of an ID takes.
const maxPosting = 256

// A sharedFile is the path of a board that only its owner can read. It exists
// while rank 0 waits. One that a killed job has left is replaced.
type sharedFile string

func (f sharedFile) meet(ctx context.Context, v visit) ([][]byte, error) {
	b := &fileBoard{path: string(f), private: v.secret == nil}
	defer b.close()
	// Two jobs may have been given one path. Their identities keep them from mixing.
	cards, err := v.meetAt(ctx, b, fixedSecret(append([]byte(v.identity), v.secret...)))
	if err != nil {
		err = fmt.Errorf("meeting through TAGWIRE_ROOT=%s: %w", string(f), err)
	}
	return cards, err
}

type fileBoard struct {
	path    string
	private bool // what is posted is enough to join, so the file must be this user's alone
	posted  string
}

func (b *fileBoard) post(ctx context.Context, id string) error {
	if _, _, err := b.contents(); err != nil && !errors.Is(err, bootstrap.ErrAbsent) {
		return err
	}
	// The rename makes the file appear whole.
	draft, err := writeDraft(b.path, id)
	if err != nil {
		return err
	}
	if err := os.Rename(draft, b.path); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	b.posted = id
	if _, err := b.read(ctx); err != nil && !errors.Is(err, bootstrap.ErrAbsent) {
		return err // some file systems ignore the mode that is asked for
	}
	return nil
}

// writeDraft writes a new file of mode 0600 beside path, and returns its name.
func writeDraft(path, contents string) (string, error) {
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return "", err
	}
	_, err = draft.WriteString(contents)
	err = errors.Join(err, draft.Sync(), draft.Close())
	if err != nil {
		return "", errors.Join(err, os.Remove(draft.Name()))
	}
	return draft.Name(), nil
}

func (b *fileBoard) read(context.Context) (string, error) {
	id, info, err := b.contents()
	if err == nil && b.private {
		err = checkPrivate(b.path, info)
	}
	return id, err
}

// contents returns the ID in the file, whoever has written it.
func (b *fileBoard) contents() (string, fs.FileInfo, error) {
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
	text, err := io.ReadAll(io.LimitReader(file, maxPosting))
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
func (b *fileBoard) close() {
	if b.posted == "" {
		return
	}
	if id, _, _ := b.contents(); id == b.posted {
		_ = os.Remove(b.path) // what it holds is of no use any more
	}
}
