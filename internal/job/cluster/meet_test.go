package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

const handJob = "TAGWIRE_RANK=# TAGWIRE_SIZE=3 TAGWIRE_ROOT="

// A setup makes a new job of three ranks under some launcher.
type setup func(t *testing.T) script

func torchJob(port int, more string) script {
	return numbered("RANK=# WORLD_SIZE=3 MASTER_ADDR=127.0.0.1 MASTER_PORT=%d TORCHELASTIC_RUN_ID=none %s", port, more)
}

const agent = "TORCHELASTIC_USE_AGENT_STORE=True "

// mpirunJob is on several hosts, of which the first is not mpirun's.
func mpirunJob(more string) script {
	return numbered("OMPI_COMM_WORLD_RANK=# OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_SIZE=1 PMIX_NAMESPACE=%s %s", freeIdentity(`PMIX_NAMESPACE="%s" `), more)
}

// freeIdentity returns a value for the format of an identity, such that the job's port is free.
func freeIdentity(format string) string {
	for {
		value := rand.Text()
		if l, err := net.Listen("tcp", fmt.Sprint(":", portOf(fmt.Sprintf(format, value)))); err == nil {
			l.Close()
			return value
		}
	}
}

// Only those that set CONFIG have a home.
var setups = map[string]setup{
	"address": func(t *testing.T) script { return numbered(handJob+"127.0.0.1:%d", freePort(t)) },
	"address and secret": func(t *testing.T) script {
		return numbered(handJob+"127.0.0.1:%d TAGWIRE_SECRET=s", freePort(t))
	},
	"localhost": func(t *testing.T) script { return numbered(handJob+"localhost:%d", freePort(t)) },
	"file": func(t *testing.T) script {
		dir := t.TempDir()
		t.Cleanup(func() { assert.NoError(t, os.Remove(dir), "something is left on disk") })
		return numbered(handJob+"%s", filepath.Join(dir, "root"))
	},
	"torchrun without a store": func(t *testing.T) script { return torchJob(freePort(t), "") },
	"torchrun's store":         func(t *testing.T) script { return torchJob(serve(t, new(mockStore).serve), agent) },
	"torchrun's store and key file": func(t *testing.T) script {
		return torchJob(serve(t, new(mockStore).serve), agent+"LOCAL_WORLD_SIZE=1 CONFIG="+t.TempDir())
	},
	"torchrun's store and secret": func(t *testing.T) script {
		return torchJob(serve(t, new(mockStore).serve), agent+"LOCAL_WORLD_SIZE=1 TAGWIRE_SECRET=s")
	},
	"torchrun on one host": func(t *testing.T) script { return torchJob(serve(t, func(net.Conn) {}), agent+"LOCAL_WORLD_SIZE=3") },
	"mpirun": func(*testing.T) script {
		return numbered("OMPI_COMM_WORLD_RANK=# OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_SIZE=3 PMIX_NAMESPACE=%s", rand.Text())
	},
	"mpirun on hosts that share a home": func(t *testing.T) script {
		dir := t.TempDir()
		t.Cleanup(func() {
			left, _ := filepath.Glob(filepath.Join(dir, "tagwire", "tagwire-job*"))
			assert.Empty(t, left)
		})
		return mpirunJob("CONFIG=" + dir)
	},
	"srun": func(*testing.T) script {
		return numbered("SLURM_PROCID=# SLURM_STEP_NUM_TASKS=3 SLURM_JOB_ID=%d SLURM_STEP_ID=%s SLURM_STEP_NODELIST=n1", os.Getpid(), rand.Text())
	},
}

func eachSetup(t *testing.T, test func(t *testing.T, s setup)) {
	for name, s := range setups {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

func TestTwoJobsAtOnce(t *testing.T) {
	t.Parallel()
	eachSetup(t, func(t *testing.T, s setup) {
		var wg sync.WaitGroup
		for _, label := range []string{"a", "b"} {
			job := s(t)
			wg.Go(func() { assertMet(t, meet(t.Context(), t, job, label, 2, 1, 0), label) })
		}
		wg.Wait()
	})
}

// It is not parallel, since every rank 0 must register before its deadline.
func TestMissingRanksAreNamed(t *testing.T) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for name, s := range setups {
		for present, want := range map[int]string{0: "waiting for ranks 1-2 to join", 1: "waiting for rank 0"} {
			job := s(t)
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
				defer cancel()
				err := meet(ctx, t, job, "", present)[0].err
				assert.ErrorIs(t, err, context.DeadlineExceeded, name)
				assert.ErrorContains(t, err, want, name)
			})
		}
	}
}

func TestAJobIsJoinedOnce(t *testing.T) {
	job := setups["mpirun"](t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, meet(ended, t, job, "a", 1)[0].err, context.Canceled, "which does not count")
	assertMet(t, meet(t.Context(), t, job, "a", 0, 1, 2), "a")
	assert.ErrorIs(t, meet(t.Context(), t, job, "a", 1)[0].err, ErrJoined)
}

// staleID returns the ID of a root that is gone, and a channel that is closed when a rank has tried it.
func staleID(t *testing.T) (string, <-chan struct{}) {
	tried := make(chan struct{})
	once := sync.OnceFunc(func() { close(tried) })
	where := tcpnet.Location{Port: uint16(serve(t, func(net.Conn) { once() })), Addrs: []netip.Addr{netip.MustParseAddr("127.0.0.1")}}
	return bootstrap.FormatID(bootstrap.RootInfo{Key: handshake.RandomKey(), Where: where}.Pack()), tried
}

// meetLate starts rank 0 only once ready is closed.
func meetLate(t *testing.T, job script, ready <-chan struct{}) []outcome {
	others := make(chan []outcome)
	go func() { others <- meet(t.Context(), t, job, "a", 1, 2) }()
	select {
	case <-ready:
		return append(meet(t.Context(), t, job, "a", 0), <-others...)
	case early := <-others:
		return early
	}
}

func TestFileOfAKilledJobIsReplaced(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "root")
	id, tried := staleID(t)
	require.NoError(t, os.WriteFile(path, []byte(id), 0o600))
	assertMet(t, meetLate(t, numbered(handJob+"%s", path), tried), "a")
	assert.NoFileExists(t, path)
}

func TestUsersFileIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results")
	require.NoError(t, os.WriteFile(path, []byte("precious"), 0o600))
	for _, o := range meet(t.Context(), t, numbered(handJob+"%s", path), "", 0, 1) {
		assert.ErrorContains(t, o.err, "holds something else")
	}
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "precious", string(text))
}

func TestPortInUse(t *testing.T) {
	job := numbered(handJob+"127.0.0.1:%d", serve(t, func(net.Conn) {}))
	assert.ErrorContains(t, meet(t.Context(), t, job, "", 0)[0].err, "set TAGWIRE_ROOT")
}

func TestJobsThatShareAFileDoNotMix(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "root")
	const vars = "OMPI_COMM_WORLD_RANK=# OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=%s TAGWIRE_ROOT=%s"
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { assert.ErrorContains(t, meet(ctx, t, numbered(vars, "a", path), "", 0)[0].err, "rank 1") })
	assert.ErrorContains(t, meet(ctx, t, numbered(vars, "b", path), "", 1)[0].err, "needs another TAGWIRE_ROOT")
	cancel()
	wg.Wait()
}

func TestPodNameThatResolvesLate(t *testing.T) {
	refused := resolveLate(t)
	job := numbered("JOB_COMPLETION_INDEX=# TAGWIRE_SIZE=3 TAGWIRE_ROOT=job-0.job.test.:%d", freePort(t))
	assertMet(t, meetLate(t, job, refused), "a")
}

// resolveLate makes every name unknown for eight queries, and loopback's after that.
// The channel is closed at the change.
func resolveLate(t *testing.T) <-chan struct{} {
	var queries atomic.Int32
	refused := make(chan struct{})
	system := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = system })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		n := queries.Add(1)
		if n == 8 {
			close(refused)
		}
		go answerDNS(far, n > 8)
		return near, nil
	}}
	return refused
}

// answerDNS answers one query on a stream: the name is loopback's if it is known.
func answerDNS(conn net.Conn, known bool) {
	defer conn.Close()
	query := make([]byte, 512)
	var m dnsmessage.Message
	if n, err := conn.Read(query); err != nil || m.Unpack(query[2:n]) != nil {
		return
	}
	m.Response, m.Authoritative, m.Additionals = true, true, nil
	if q := m.Questions[0]; !known {
		m.RCode = dnsmessage.RCodeNameError
	} else if q.Type == dnsmessage.TypeA {
		m.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
			Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
		}}
	}
	if reply, err := m.Pack(); err == nil {
		_, _ = conn.Write(append([]byte{0, byte(len(reply))}, reply...))
	}
}
