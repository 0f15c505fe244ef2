package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ours is tagwire's name among the contenders.
const ours = "tagwire"

// cmaFrom is the least size at which the peers may use process_vm_readv.
const cmaFrom = 4097

// peerEnv returns the environment that every peer has in a case.
func peerEnv(c testCase) []string {
	env := []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"}
	if !c.onNetwork() {
		return append(env, "UCX_NET_DEVICES=lo")
	}
	// The second rank reaches mpirun over the veth, which PMIx allows only if asked.
	return append(env, "UCX_NET_DEVICES="+device, "PMIX_MCA_ptl_base_if_include="+device,
		"PMIX_MCA_ptl_base_remote_connections=1", "PMIX_MCA_ptl_tcp_remote_connections=1")
}

// A contender runs one test at one size.
type contender struct {
	name string
	run  func(ctx context.Context, size int) (float64, error)
}

// contenders returns tagwire and the peers that suit a case: each as installed, and
// with process_vm_readv off, which can be faster in a virtual machine.
func (l *testbed) contenders(c testCase) []contender {
	all := []contender{l.tagwire(ours, c, c.Lane)}
	if c.onNetwork() {
		all[0] = l.tagwireOnNetwork(c)
	}
	switch {
	case c.Test == "chat" && c.onNetwork():
		all = append(all, contender{"conn-gather", l.chatOverConn})
	case c.Test == "chat":
		all = append(all, contender{"channels", chatOverChannels})
	case c.onNetwork():
		all = append(all, l.ucx("ucx", c, "tcp,self"), l.openMPI("ompi", c, nil, "pml=ob1", "btl=self,tcp", "btl_tcp_if_include="+device))
	default:
		all = append(all, l.ucx("ucx", c, "sm,self"), l.openMPI("ompi", c, nil, "pml=ob1", "btl=self,sm"))
		if c.Size >= cmaFrom && c.Test != "deep" {
			all = append(all, l.ucx("ucx-nocma", c, "posix,self"), l.openMPI("ompi-nocma", c, nil, "pml=ob1", "btl=self,sm", "smsc=^cma"))
		}
		if !l.crowded(c) { // MPICH would spin through its whole time slice
			all = append(all, l.mpich(c))
		}
	}
	if c.Test == "lat" || c.Test == "rate" {
		all = append(all, contender{"ucx-raw", func(ctx context.Context, size int) (float64, error) {
			return l.perftest(ctx, c, size)
		}})
	}
	return all
}

func (l *testbed) crowded(c testCase) bool { return c.Ranks > len(l.cores) }

func (l *testbed) tagwire(name string, c testCase, lane string) contender {
	return program(name, nil, l.built("tagwire"), "bench", c.Test, "-n", strconv.Itoa(c.Ranks),
		"--lane", lane, "--mem", c.Memory, "--json", "--sizes")
}

// tagwireOnNetwork starts a rank of "tagwire bench" on each host, as a cluster's launcher would.
func (l *testbed) tagwireOnNetwork(c testCase) contender {
	encrypt := "off"
	if c.Lane == "tls" {
		encrypt = "on"
	}
	return contender{ours, func(ctx context.Context, size int) (float64, error) {
		secret := rand.Text()
		var ranks [2]process
		for rank := range ranks {
			words := []string{l.built("tagwire"), "bench", c.Test, "--as-rank", "--lane", "tcp", "--mem", c.Memory, "--sizes", strconv.Itoa(size)}
			if c.Test != "chat" {
				words = append([]string{"taskset", "-c", strconv.Itoa(l.cores[rank])}, words...)
			}
			ranks[rank] = process{words: l.network.on(rank, words...), env: []string{
				"TAGWIRE_SIZE=2", "TAGWIRE_RANK=" + strconv.Itoa(rank), "TAGWIRE_ROOT=" + l.built("root"),
				"TAGWIRE_SECRET=" + secret, "TAGWIRE_ENCRYPT=" + encrypt,
			}}
		}
		out, err := outputOfPair(ctx, ranks)
		if err != nil {
			return 0, err
		}
		return parseValue(out, size)
	}}
}

func (l *testbed) ucx(name string, c testCase, transports string) contender {
	return l.openMPI(name, c, []string{"UCX_TLS=" + transports}, "pml=ucx", "pml_ucx_tls=any", "pml_ucx_devices=any")
}

func (l *testbed) openMPI(name string, c testCase, env []string, settings ...string) contender {
	words := []string{l.installed("ompi", "mpirun")}
	if l.crowded(c) {
		words = append(words, "--oversubscribe", "--bind-to", "none")
	} else {
		words = append(words, "--bind-to", "core")
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		words = append(words, "--mca", key, value)
	}
	env = slices.Concat(peerEnv(c), env)
	if !c.onNetwork() {
		return program(name, env, append(words, "-n", strconv.Itoa(c.Ranks), l.built("ompi"), c.Test)...)
	}
	return contender{name, func(ctx context.Context, size int) (float64, error) {
		rank := []string{l.built("ompi"), c.Test, strconv.Itoa(size)}
		both := slices.Concat(words, []string{"-n", "1"}, rank, []string{":", "-n", "1"}, l.network.on(1, rank...))
		out, err := output(ctx, env, l.network.on(0, both...)...)
		if err != nil {
			return 0, err
		}
		return parseValue(out, size)
	}}
}

func (l *testbed) mpich(c testCase) contender {
	return program("mpich", slices.Concat(peerEnv(c), []string{"MPIR_CVAR_CH4_NETMOD=ucx", "UCX_TLS=sm,self"}),
		l.installed("mpich", "mpiexec"), "-n", strconv.Itoa(c.Ranks), "-hosts", "127.0.0.1", "-iface", "lo",
		"-bind-to", "core", l.built("mpich"), c.Test)
}

// program is a contender that takes a size as its last argument, and prints a JSON object.
func program(name string, env []string, words ...string) contender {
	return contender{name, func(ctx context.Context, size int) (float64, error) {
		out, err := output(ctx, env, append(slices.Clone(words), strconv.Itoa(size))...)
		if err != nil {
			return 0, err
		}
		return parseValue(out, size)
	}}
}

// parseValue reads the figure for a size, skipping the warnings that MPIs print.
func parseValue(out string, size int) (float64, error) {
	for line := range strings.Lines(out) {
		if !strings.HasPrefix(line, "{") {
			continue
		}
		var row struct {
			Size  int
			Value float64
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			return 0, fmt.Errorf("%q: %w", line, err)
		}
		if row.Size != size || row.Value <= 0 {
			return 0, fmt.Errorf("%q has no positive value for size %d", line, size)
		}
		return row.Value, nil
	}
	return 0, fmt.Errorf("there is no figure in %q", out)
}
