package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// A diagnosis looks for a sign that the ranks will never meet, and returns it as an error. The
// signs are not proof, so they are checked only when start-up is slow.
type diagnosis func() error

// slowStart is how long a start-up may take before the diagnoses run.
const slowStart = 5 * time.Second

// aloneAdvice is for a process that has a launcher's variables but is not a rank.
const aloneAdvice = "set TAGWIRE_RANK=0 and TAGWIRE_SIZE=1 to run alone"

// diagnoseDuring calls meet, and interrupts it if a diagnosis finds something.
func (j *Job) diagnoseDuring(ctx context.Context, meet func(context.Context) ([][]byte, error)) ([][]byte, error) {
	ctx, interrupt := context.WithCancel(ctx)
	var found error
	var wg sync.WaitGroup
	wg.Go(func() {
		defer interrupt()
		for found == nil {
			select {
			case <-time.After(slowStart):
				found = j.diagnose()
			case <-ctx.Done():
				return
			}
		}
	})
	payloads, err := meet(ctx)
	interrupt()
	wg.Wait()
	if err != nil && found != nil {
		return nil, fmt.Errorf("the ranks have not met within %v, and %w", slowStart, found)
	}
	return payloads, err
}

func (j *Job) diagnose() error {
	for _, d := range []diagnosis{j.checkInherited, j.checkReachable} {
		if d == nil {
			continue
		}
		if err := d(); err != nil {
			return err
		}
	}
	return nil
}

// joinedVariable is set by a process that has joined a job. The processes that it starts
// inherit the launcher's variables, and can tell by this one that the rank is taken.
const joinedVariable = "_TAGWIRE_JOINED"

func joinedValue(rankID string) string { return fmt.Sprint(rankID, ":", os.Getpid()) }

// checkParent fails if this process has inherited the variables rank and size from a process
// that has already joined as rankID.
func (e *environment) checkParent(rankID, rank, size string) error {
	value := e.get(joinedVariable)
	pid, same := strings.CutPrefix(value, rankID+":")
	if !same || value == joinedValue(rankID) {
		return nil
	}
	return fmt.Errorf("this process has inherited %s and %s from process %.20s, which has joined the job as that rank: start it with a launcher of its own, or %s",
		rank, size, pid, aloneAdvice)
}

// checkLauncherListens returns a diagnosis that fails if nothing listens at hostport, where
// the launcher should on each rank's host. variable names the source of hostport.
func checkLauncherListens(hostport, variable string) diagnosis {
	return func() error {
		if !nobodyListens(hostport) {
			return nil
		}
		return fmt.Errorf("the launcher does not listen at %s, as %s says. If ranks have network namespaces of their own, as in containers, set %s. If the launcher has ended, %s",
			hostport, variable, rootAdvice, aloneAdvice)
	}
}

// checkLauncherNamespace returns a diagnosis that fails if this process is not in the network
// namespace of its launcher, the process pid. A wrapper may have moved it.
func checkLauncherNamespace(pid int) diagnosis {
	return func() error {
		if !inOtherNetwork(pid) {
			return nil
		}
		return errors.New("this process has left the network namespace in which the launcher started it: set " + rootAdvice)
	}
}
