package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tagwire/tagwire/internal/bootstrap"
)

// maxPosting is more than the text of an ID takes.
const maxPosting = 256

// A sharedFile is the path of a board that only its owner can read. It exists
// while rank 0 waits. One that a killed job has left is replaced.
type sharedFile string

func (f sharedFile) meet(ctx context.Context, v visit) (Meeting, error) {
	// Two jobs may have been given one path. Their identities keep them from mixing.
	job := *v.Job
	job.secret = append([]byte(v.identity), v.secret...)
	v.Job = &job
	m, err := f.meetOn(ctx, v)
	if err != nil {
		err = fmt.Errorf("meeting through TAGWIRE_ROOT=%s: %w", string(f), err)
	}
	return m, err
}

func (f sharedFile) meetOn(ctx context.Context, v visit) (Meeting, error) {
	b := &fileBoard{path: string(f)}
	defer b.clear()
	return v.meetAt(ctx, b)
}

type fileBoard struct {
	path   string
	posted string
}

func (b *fileBoard) post(ctx context.Context, id string) error {
	if _, err := b.read(ctx); err != nil && !errors.Is(err, bootstrap.ErrAbsent) {
		return err
	}
	// The rename makes the file appear whole.
	draft, err := os.CreateTemp(filepath.Dir(b.path), filepath.Base(b.path)+".*")
	if err != nil {
		return err
	}
	_, err = draft.WriteString(id)
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), b.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	b.posted = id
	return nil
}

func (b *fileBoard) read(context.Context) (string, error) {
	info, err := os.Stat(b.path)
	if err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a plain file: name a file that does not exist yet", b.path)
	}
	file, err := os.Open(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%w: %w", bootstrap.ErrAbsent, err)
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxPosting))
	switch {
	case err != nil:
		return "", err
	case len(text) == 0: // as mktemp leaves it
		return "", fmt.Errorf("%w: %s is empty", bootstrap.ErrAbsent, b.path)
	}
	if _, err := bootstrap.ParseID(string(text)); err != nil {
		return "", fmt.Errorf("%s holds something else than a job's ID, and is left as it is: name a file that does not exist yet", b.path)
	}
	return string(text), nil
}

// clear removes the file, if it is still this rank's.
func (b *fileBoard) clear() {
	if b.posted == "" {
		return
	}
	if id, _ := b.read(context.Background()); id == b.posted {
		_ = os.Remove(b.path) // what it holds is of no use any more
	}
}
