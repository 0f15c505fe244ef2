//go:build unix

package cluster

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func init() {
	setups["PMI"] = func(t *testing.T) script { return pmiJob(t, true) }
}

// A mockPMI is the server of a job of three.
type mockPMI struct {
	hasNames bool
	values   sync.Map
	barrier  sync.WaitGroup
}

func pmiJob(t *testing.T, hasNames bool) script {
	return (&mockPMI{hasNames: hasNames}).job(t, "")
}

func (s *mockPMI) job(t *testing.T, more string) script {
	id := rand.Text()
	s.barrier.Add(3)
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	return func(rank int) string {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		assert.NoError(t, err)
		wg.Go(func() { s.serve(t, os.NewFile(uintptr(fds[1]), "server")) })
		return fmt.Sprintf("PMI_RANK=%d PMI_SIZE=3 PMI_FD=%d SLURM_JOB_ID=%s %s", rank, fds[0], id, more)
	}
}

func (s *mockPMI) serve(t *testing.T, conn *os.File) {
	defer conn.Close()
	var said []string
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		said = append(said, lines.Text())
		assert.Less(t, len(lines.Text()), 1024)
		fmt.Fprintln(conn, s.answer(lines.Text()))
	}
	if assert.NotEmpty(t, said) {
		assert.Equal(t, "cmd=init pmi_version=1 pmi_subversion=1", said[0])
		assert.Equal(t, "cmd=finalize", said[len(said)-1])
	}
}

func (s *mockPMI) answer(line string) string {
	f := map[string]string{}
	for field := range strings.FieldsSeq(line) {
		name, value, _ := strings.Cut(field, "=")
		f[name] = value
	}
	value, found := s.values.Load(f["service"] + f["kvsname"] + f["key"])
	switch cmd := f["cmd"]; {
	case cmd == "init":
		return "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0"
	case cmd == "get_my_kvsname":
		return "cmd=my_kvsname kvsname=kvs_1"
	case cmd == "publish_name" && s.hasNames && !found:
		s.values.Store(f["service"], f["port"])
		return "cmd=publish_result info=ok"
	case cmd == "publish_name":
		return "cmd=publish_result rc=-1 msg=not implemented"
	case cmd == "lookup_name" && found:
		return fmt.Sprint("cmd=lookup_result info=ok port=", value)
	case cmd == "lookup_name":
		return "cmd=lookup_result info=fail"
	case cmd == "put":
		s.values.Store(f["kvsname"]+f["key"], f["value"])
		return "cmd=put_result rc=0"
	case cmd == "barrier_in":
		s.barrier.Done()
		s.barrier.Wait()
		return "cmd=barrier_out"
	case cmd == "get" && found:
		return fmt.Sprint("cmd=get_result rc=0 msg=success value=", value)
	case cmd == "finalize":
		return "cmd=finalize_ack"
	}
	return "cmd=error"
}

func TestPMIWithoutNames(t *testing.T) {
	assertMet(t, meet(t.Context(), t, pmiJob(t, false), "a", 0, 1, 2), "a")
}

func TestPMIDescriptorThatIsSomethingElse(t *testing.T) {
	file, err := os.Open(os.DevNull)
	require.NoError(t, err)
	job := numbered("PMI_RANK=# PMI_SIZE=3 PMI_FD=%d", file.Fd())
	assert.ErrorContains(t, meet(t.Context(), t, job, "", 0)[0].err, fmt.Sprintf("PMI_FD=%d: not a connected socket", file.Fd()))
	assert.NoError(t, file.Close(), "it was closed for us")
}

func TestWhatThePMIServerHoldsIsNotEnoughToJoin(t *testing.T) {
	for _, vars := range []string{"MPI_LOCALNRANKS=3", "MPI_LOCALNRANKS=1 CONFIG=" + t.TempDir()} {
		server := &mockPMI{hasNames: true}
		assertPostedIDIsNoKey(t, server.job(t, vars), func() (any, bool) { return server.values.Load(thisHost("kvs_1").name()) })
	}
}

func TestPMIPortThatAnswersBadly(t *testing.T) {
	for answer, want := range map[string]string{
		"HTTP/1.1 400 Bad Request\n": "unexpected reply",
		"cmd=initack\n":              "PMI's initack: EOF",
		"cmd=initack\ncmd=set size=2\ncmd=set rank=2\ncmd=set debug=0\n": "rank 2 of 2",
		"cmd=initack\ncmd=set size=x\ncmd=set rank=0\ncmd=set debug=0\n": `the size "x"`,
	} {
		port := serve(t, func(conn net.Conn) {
			_, _ = bufio.NewReader(conn).ReadString('\n')
			fmt.Fprint(conn, answer)
		})
		getenv, s, err := environ(fmt.Sprint("PMI_ID=0 PMI_PORT=127.0.0.1:", port))
		require.NoError(t, err)
		_, err = Open(t.Context(), getenv, s)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "PMI_PORT=")
	}
}
