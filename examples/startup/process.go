package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tagwire/tagwire/collectives"
)

// process is one rank of a job whose processes may start in any order. Rank 0
// makes the job's ID and leaves it in a file for the others.
func process(ctx context.Context, rank, size int, path, listen string) (err error) {
	var id collectives.UniqueID
	if rank == 0 {
		id, err = collectives.NewUniqueID(ctx, collectives.WithListen(listen))
		if err != nil {
			return err
		}
		if err := publish(id, path); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.Remove(path)) }() // an ID serves one job
	} else {
		id, err = await(ctx, path)
		if err != nil {
			return err
		}
	}
	comm, err := collectives.Join(ctx, id, rank, size)
	if err != nil {
		return err
	}
	return runRank(ctx, comm)
}

// publish makes the file appear whole. Only its owner can read it, which matters
// because the ID holds the job's secret.
func publish(id collectives.UniqueID, path string) error {
	text, err := id.MarshalText()
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "id")
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	err = errors.Join(err, file.Close())
	if err == nil {
		err = os.Link(file.Name(), path) // unlike Rename, fails if another job has the path
	}
	return errors.Join(err, os.Remove(file.Name()))
}

// await reads the file once it is there.
func await(ctx context.Context, path string) (id collectives.UniqueID, err error) {
	for {
		text, err := os.ReadFile(path)
		if err == nil {
			err = id.UnmarshalText(text)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return id, err
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return id, fmt.Errorf("waiting for rank 0 to write %s: %w", path, ctx.Err())
		}
	}
}
