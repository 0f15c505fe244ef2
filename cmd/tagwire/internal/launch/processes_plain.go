package launch

import (
	"os"
	"sync"
	"syscall"
)

// plainProcesses runs ranks as children of this process, with portable calls only.
type plainProcesses struct {
	plan  plan
	files stdio
	ranks []*os.Process
	ended chan exit
	apart bool // the ranks are out of the terminal's reach, so that Ctrl-C is for the debugger alone

	mu      sync.Mutex
	running int // ended is closed when this falls to 0
}

func startPlain(p plan, files stdio) (processSet, error) {
	c := &plainProcesses{plan: p, files: files, ended: make(chan exit, p.Ranks+p.Replace), apart: p.Debug.usesTerminal()}
	c.mu.Lock() // so that an early exit does not look like the last
	for rank := range p.Ranks {
		if err := c.start(rank); err != nil {
			c.mu.Unlock()
			c.signal(syscall.SIGKILL)
			for range rank {
				<-c.ended
			}
			return nil, err
		}
	}
	c.mu.Unlock()
	return c, nil
}

// start starts one rank. The caller holds the lock.
func (c *plainProcesses) start(rank int) error {
	cmd := c.plan.command(rank, c.files)
	if c.apart {
		cmd.SysProcAttr = ownGroup()
	}
	if err := cmd.Start(); err != nil {
		return startError(c.plan.Program, rank, err)
	}
	c.ranks = append(c.ranks, cmd.Process)
	c.running++
	go func() {
		_ = cmd.Wait() // the state says more than the error
		e := exit{Rank: rank, Code: StatusFailed}
		if cmd.ProcessState != nil {
			e = newExit(rank, cmd.ProcessState.Sys().(syscall.WaitStatus))
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ended <- e
		c.running--
		if c.running == 0 {
			close(c.ended)
		}
	}()
	return nil
}

func (c *plainProcesses) restart(rank int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == 0 {
		return
	}
	if err := c.start(rank); err != nil {
		c.ended <- failedRestart(rank, c.files, err)
	}
}

func (c *plainProcesses) exits() <-chan exit { return c.ended }

func (c *plainProcesses) signal(sig syscall.Signal) {
	if !c.apart && (sig == syscall.SIGINT || sig == syscall.SIGQUIT) {
		return // the terminal has sent it to the ranks as well
	}
	for _, p := range c.ranks {
		// Windows can only kill. A Process that has been waited for refuses both.
		if p.Signal(sig) != nil && sig == syscall.SIGTERM {
			_ = p.Kill()
		}
	}
}

func (c *plainProcesses) wait() error { return nil }
