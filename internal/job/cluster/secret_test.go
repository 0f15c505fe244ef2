package cluster

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

const someKey = "0123456789abcdefghij"

// saveKey returns the path of a key file in a new folder for configuration.
func saveKey(t *testing.T, contents string) string {
	path := filepath.Join(t.TempDir(), "tagwire", "key")
	require.NoError(t, os.Mkdir(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func TestKeyFileIsMadeOnceByManyAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".config", "tagwire", "key")
	keys := make([][]byte, 32)
	var wg sync.WaitGroup
	for i := range keys {
		wg.Go(func() {
			var err error
			keys[i], err = loadKeyFile(path)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	for _, key := range keys {
		assert.Equal(t, keys[0], key)
	}
	left, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, left, 1, "drafts are removed")

	another, err := loadKeyFile(filepath.Join(t.TempDir(), "key"))
	require.NoError(t, err)
	assert.NotEqual(t, keys[0], another)

	for name, want := range map[string]os.FileMode{path: 0o600, filepath.Dir(path): 0o700} {
		info, err := os.Stat(name)
		require.NoError(t, err)
		assert.True(t, info.Mode().Perm() == want || runtime.GOOS == "windows", "%s has mode %v", name, info.Mode())
	}
}

func TestKeyFileIsReadAsPeopleSaveIt(t *testing.T) {
	wide := "\xff\xfe" + strings.Join(strings.Split(someKey+"\r\n", ""), "\x00") + "\x00"
	for _, contents := range []string{someKey, someKey + "\n", " " + someKey + " \r\n\r\n", "\ufeff" + someKey + "\r\n", wide} {
		key, err := loadKeyFile(saveKey(t, contents))
		require.NoError(t, err)
		assert.Equal(t, someKey, string(key), "%q", contents)
	}
}

func TestBadKeyFileIsRefused(t *testing.T) {
	for contents, want := range map[string]string{
		"":                           "fewer than 16 characters",
		"sesame\n":                   "fewer than 16 characters",
		strings.Repeat(someKey, 300): "not a plain file of at most 4096 bytes",
	} {
		path := saveKey(t, contents)
		_, err := loadKeyFile(path)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path)
	}
}

func TestFilesThatOthersCanReadAreRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes")
	}
	for want, expose := range map[string]func(*testing.T, string){
		"is open to other users (mode 0640)": func(t *testing.T, path string) { require.NoError(t, os.Chmod(path, 0o640)) },
		"belongs to user 4242": func(t *testing.T, path string) {
			if os.Chown(path, 4242, 4242) != nil {
				testenv.Skip(t, "only root can give a file away")
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			path := saveKey(t, randomID())
			expose(t, path)
			asKey := torchJob(freePort(t), "CONFIG="+filepath.Dir(filepath.Dir(path)))
			for _, o := range append(meet(t.Context(), t, asKey, "", 0, 1), meet(t.Context(), t, numbered(handJob+"%s", path), "", 1)...) {
				assert.ErrorContains(t, o.err, path+" "+want)
				assert.ErrorContains(t, o.err, "TAGWIRE_SECRET")
			}
		})
	}
}

func TestSeveralHostsWithNoSecretAreRefused(t *testing.T) {
	t.Parallel()
	unwritable := "CONFIG=" + saveKey(t, "a file, so nothing can be made in it")
	for _, home := range []string{"", unwritable} {
		for _, o := range meet(t.Context(), t, mpirunJob(home), "", 0, 1) {
			assert.ErrorIs(t, o.err, errNoKeyFile)
			assert.ErrorContains(t, o.err, "give every rank the same TAGWIRE_SECRET")
		}
		// Where nobody says how many hosts there are, one is enough.
		assertMet(t, meet(t.Context(), t, torchJob(freePort(t), home), "a", 0, 1, 2), "a")
	}
}

func TestOneHostLeavesTheHomeAlone(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	assertMet(t, meet(t.Context(), t, numbered(handJob+"localhost:%d CONFIG=%s", freePort(t), home), "a", 0, 1, 2), "a")
	assert.NoError(t, os.Remove(home))
}

func TestCopiesOfTheKeyFileAndTheSettingAgree(t *testing.T) {
	t.Parallel()
	sources := []string{
		"CONFIG=" + filepath.Dir(filepath.Dir(saveKey(t, someKey+"\n"))),
		"CONFIG=" + filepath.Dir(filepath.Dir(saveKey(t, someKey+"\r\n"))),
		"TAGWIRE_SECRET=" + someKey,
	}
	job := torchJob(freePort(t), "LOCAL_WORLD_SIZE=1 ")
	assertMet(t, meet(t.Context(), t, func(rank int) string { return job(rank) + sources[rank] }, "a", 0, 1, 2), "a")
}

func TestRanksThatDifferInTheSecretAreToldTheRemedy(t *testing.T) {
	t.Parallel()
	homes := t.TempDir()
	keyOf := func(rank string) string {
		return "copy the key file " + filepath.Join(homes, rank, "tagwire", "key")
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, tc := range []struct{ first, second, toldFirst, toldSecond string }{
		{"CONFIG=" + filepath.Join(homes, "0"), "CONFIG=" + filepath.Join(homes, "1"), keyOf("0"), keyOf("1")},
		{"TAGWIRE_SECRET=s", "", "set TAGWIRE_SECRET to the same", "give every rank the same TAGWIRE_SECRET, since there is no key file, and none can be made (no home)"},
	} {
		port := freePort(t)
		ctx, cancel := context.WithCancel(t.Context())
		wg.Go(func() { assert.ErrorContains(t, meet(ctx, t, torchJob(port, tc.first), "", 0)[0].err, tc.toldFirst) })
		wg.Go(func() {
			defer cancel()
			err := meet(ctx, t, torchJob(port, tc.second), "", 1)[0].err
			assert.ErrorIs(t, err, handshake.ErrSecret)
			text := strings.ReplaceAll(fmt.Sprint(err), homes, "")
			assert.ErrorContains(t, err, "rank 0 has refused this rank's key: "+tc.toldSecond)
			assert.Equal(t, 1, strings.Count(text, "TAGWIRE_SECRET"), text)
			assert.Less(t, len(text), 250, text)
		})
	}
}

func TestRankOfAnotherReleaseIsNotPutDownToTheSecret(t *testing.T) {
	t.Parallel()
	root := fmt.Sprint("127.0.0.1:", freePort(t))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := make(chan error, 1)
	go func() { first <- meet(ctx, t, numbered(handJob+"%s TAGWIRE_SECRET=s", root), "", 0)[0].err }()

	var conn net.Conn
	require.Eventually(t, func() bool {
		conn, _ = net.Dial("tcp", root)
		return conn != nil
	}, testenv.Patience, time.Millisecond)
	defer conn.Close()
	_, err := io.WriteString(conn, "\x01tagwire\x01\x00\x00") // the prefix of a hello of version 1
	require.NoError(t, err)
	_, _ = io.Copy(io.Discard, conn) // until the root hangs up

	cancel()
	err = <-first
	require.ErrorIs(t, err, context.Canceled)
	assert.NotContains(t, err.Error(), "TAGWIRE_SECRET")
}
