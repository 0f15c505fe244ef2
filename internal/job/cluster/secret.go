package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
)

// A secretSource gives all ranks the secret of one meeting, which place tells from others.
type secretSource interface {
	// create is for rank 0, before it lets the others know where it is.
	create(ctx context.Context, place string) ([]byte, error)
	// read is for the other ranks, each time that they look for rank 0.
	read(ctx context.Context, place string) ([]byte, error)
	close()
}

// A fixedSecret is one that every rank has from the start.
type fixedSecret []byte

func (s fixedSecret) create(context.Context, string) ([]byte, error) { return s, nil }
func (s fixedSecret) read(context.Context, string) ([]byte, error)   { return s, nil }
func (fixedSecret) close()                                           {}

// A hostSecret is random. Rank 0 gives it to the same user's processes on its own host.
type hostSecret struct{ board closingBoard }

func (s *hostSecret) create(ctx context.Context, place string) ([]byte, error) {
	s.board = thisHost("secret " + place).board()
	id := randomID()
	return []byte(id), s.board.post(ctx, id)
}

func (s *hostSecret) read(ctx context.Context, place string) ([]byte, error) {
	id, err := thisHost("secret " + place).board().read(ctx)
	if errors.Is(err, bootstrap.ErrAbsent) {
		// Rank 0 is late, or on another host, or has a secret of the user's. A secret
		// that it must refuse turns the last two cases from a wait into an error.
		return []byte(randomID()), nil
	}
	return []byte(id), err
}

func (s *hostSecret) close() {
	if s.board != nil {
		s.board.close()
	}
}

func randomID() string {
	return bootstrap.FormatID(bootstrap.Ticket{Key: handshake.RandomKey()}.Pack())
}

const secretAdvice = "give every rank the same TAGWIRE_SECRET"

// findSecret returns the job's secret, and what to tell the user if ranks turn out to differ in it.
func (j *Job) findSecret() (source secretSource, advice string, err error) {
	if j.secret != nil {
		return fixedSecret(j.secret), "this rank has TAGWIRE_SECRET, so every other needs the same", nil
	}
	if j.OneHost {
		return new(hostSecret), "ranks of different users, or in different containers, share no secret: " + secretAdvice, nil
	}
	folder, err := j.userFolder()
	if err != nil {
		err = fmt.Errorf("%w (%w)", errNoKeyFile, err)
	} else {
		path := filepath.Join(folder, "key")
		var key []byte
		key, err = loadKeyFile(path)
		if err == nil {
			return fixedSecret(key), fmt.Sprintf("this rank's secret is in the key file %s: copy one host's key file to all the others, or %s", path, secretAdvice), nil
		}
	}
	if !errors.Is(err, errNoKeyFile) {
		return nil, "", err
	}
	err = fmt.Errorf("ranks on several hosts need a secret, but %w: %s", err, secretAdvice)
	if j.manyHosts {
		return nil, "", err
	}
	return new(hostSecret), err.Error(), nil // the ranks may yet be on one host
}

// withSecret holds a meeting at a venue that other users can read, or that holds no key.
func (v visit) withSecret(meet func(secretSource) ([][]byte, error)) ([][]byte, error) {
	source, advice, err := v.findSecret()
	if err != nil {
		return nil, err
	}
	defer source.close()
	cards, err := meet(source)
	_, refused := errors.AsType[afterRefusal](err)
	if refused || errors.Is(err, handshake.ErrSecret) {
		err = fmt.Errorf("%w; %s", err, advice)
	}
	return cards, err
}

// An afterRefusal is the error of a rank 0 whose root has refused somebody's secret.
type afterRefusal struct{ error }

func (e afterRefusal) Unwrap() error { return e.error }

// joinOwn joins the root that this rank has started.
func (v visit) joinOwn(ctx context.Context, root *bootstrap.Root) ([][]byte, error) {
	cards, err := root.Join(ctx, v.entry)
	if err != nil && root.RefusedSecret() {
		err = afterRefusal{err}
	}
	return cards, err
}
