package launch

import (
	"os"
	"sync"
	"syscall"
)

// plainProcesses runs ranks as children of this process, with portable calls only.
type plainProcesses struct {
	ranks []*os.Process
	ended chan exit
	apart bool // the ranks are out of the terminal's reach, so that Ctrl-C is for the debugger alone
}

func startPlain(p plan, files stdio) (processSet, error) {
	c := &plainProcesses{ended: make(chan exit, p.Ranks), apart: p.Debug.usesTerminal()}
	var running sync.WaitGroup
	for rank := range p.Ranks {
		cmd := p.command(rank, files)
		if c.apart {
			cmd.SysProcAttr = ownGroup()
		}
		if err := cmd.Start(); err != nil {
			c.signal(syscall.SIGKILL)
			running.Wait()
			return nil, startError(p.Program, rank, err)
		}
		c.ranks = append(c.ranks, cmd.Process)
		running.Go(func() {
			_ = cmd.Wait() // the state says more than the error
			if cmd.ProcessState == nil {
				c.ended <- exit{Rank: rank, Code: StatusFailed}
				return
			}
			c.ended <- newExit(rank, cmd.ProcessState.Sys().(syscall.WaitStatus))
		})
	}
	go func() {
		running.Wait()
		close(c.ended)
	}()
	return c, nil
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
