package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
)

// A secretSource gives all ranks of a job the same secret. name distinguishes the job from
// others.
type secretSource interface {
	// create is for rank 0, before it lets the others know where it is.
	create(ctx context.Context, name string) ([]byte, error)
	// read is for the other ranks, each time that they look for rank 0.
	read(ctx context.Context, name string) ([]byte, error)
	close()
}

// A fixedSecret is one that every rank has from the start.
type fixedSecret []byte

func (s fixedSecret) create(context.Context, string) ([]byte, error) { return s, nil }
func (s fixedSecret) read(context.Context, string) ([]byte, error)   { return s, nil }
func (fixedSecret) close()                                           {}

// A hostSecret is random. Rank 0 gives it to the same user's processes on its own host.
type hostSecret struct{ store closingStore }

func (s *hostSecret) create(ctx context.Context, name string) ([]byte, error) {
	s.store = thisHost("secret " + name).store()
	id := randomID()
	return []byte(id), s.store.post(ctx, id)
}

func (s *hostSecret) read(ctx context.Context, name string) ([]byte, error) {
	id, err := thisHost("secret " + name).store().read(ctx)
	if errors.Is(err, bootstrap.ErrAbsent) {
		// Rank 0 is late, is on another host, or uses a secret that the user has set. Return a
		// random secret: in the last two cases rank 0 refuses it, and this rank gets an error
		// instead of waiting.
		return []byte(randomID()), nil
	}
	return []byte(id), err
}

func (s *hostSecret) close() {
	if s.store != nil {
		s.store.close()
	}
}

func randomID() string {
	return bootstrap.FormatID(bootstrap.RootInfo{Key: handshake.RandomKey()}.Pack())
}

const (
	secretAdvice    = "give every rank the same TAGWIRE_SECRET"
	setSecretAdvice = "set TAGWIRE_SECRET to the same long random text on every rank"
)

// findSecret returns the job's secret, and what to tell the user if ranks turn out to differ in it.
func (j *Job) findSecret() (source secretSource, advice string, err error) {
	if j.secret != nil {
		return fixedSecret(j.secret), setSecretAdvice, nil
	}
	if j.OneHost {
		return new(hostSecret), secretAdvice + ", since ranks of different users or containers share no secret", nil
	}
	folder, err := j.userFolder()
	if err != nil {
		err = fmt.Errorf("%w (%w)", errNoKeyFile, err)
	} else {
		path := filepath.Join(folder, "key")
		var key []byte
		key, err = loadKeyFile(path)
		if err == nil {
			return fixedSecret(key), fmt.Sprintf("copy the key file %s to every host, or %s", path, secretAdvice), nil
		}
	}
	if !errors.Is(err, errNoKeyFile) {
		return nil, "", err
	}
	if j.manyHosts {
		return nil, "", fmt.Errorf("ranks on several hosts need a secret, but %w: %s", err, secretAdvice)
	}
	return new(hostSecret), secretAdvice + ", since " + err.Error(), nil // the ranks may yet be on one host
}

// withSecret calls meet with the job's secret, and adds advice to the error if the ranks'
// secrets differ. It is for discoveries that cannot keep a key private.
func (v participant) withSecret(meet func(secretSource) ([][]byte, error)) ([][]byte, error) {
	source, advice, err := v.findSecret()
	if err != nil {
		return nil, err
	}
	defer source.close()
	payloads, err := meet(source)
	if _, refused := errors.AsType[secretRefusedError](err); refused {
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	return payloads, adviseOnRefusal(err, advice)
}

// adviseOnRefusal adds the remedy to the error of a rank whose key rank 0 has refused. It
// returns any other error as it is.
func adviseOnRefusal(err error, advice string) error {
	if !errors.Is(err, handshake.ErrSecret) {
		return err
	}
	return fmt.Errorf("%w: %s; if the secrets do match, another job has answered and this one needs another TAGWIRE_ROOT", err, advice)
}

// A secretRefusedError wraps the error of a rank 0 whose root has refused a connection for its
// secret.
type secretRefusedError struct{ error }

func (e secretRefusedError) Unwrap() error { return e.error }

// joinOwnRoot joins the root that this rank has started.
func (v participant) joinOwnRoot(ctx context.Context, root *bootstrap.Root) ([][]byte, error) {
	payloads, err := root.Join(ctx, v.entry)
	if err != nil && root.RefusedSecret() {
		err = secretRefusedError{err}
	}
	return payloads, err
}
