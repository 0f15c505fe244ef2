package cluster

import (
	"context"
	"fmt"
	"sync"
)

// A pmiSession is a rank's connection to its PMI server, from init to finalize.
type pmiSession struct {
	fd        int        // that the launcher has passed on, unless client is set from the start
	client    *pmiClient // nil until it is connected
	finalized sync.Once
}

// unfinished holds the sessions that have started and are not finalized. One whose start-up has
// failed stays until the process exits. The launcher then ends the job, so that the other ranks
// do not wait for this one, and by then the program has had the chance to print its error.
var unfinished sync.Map

// start says init. From then on the server expects finalize.
func (s *pmiSession) start(ctx context.Context) error {
	if s.client == nil {
		conn, err := adopt(s.fd)
		if err != nil {
			return fmt.Errorf("PMI_FD=%d: %w; it serves one call of Init, and whatever starts this program must leave it open. If this process has only inherited PMI_FD, PMI_RANK and PMI_SIZE, unset them",
				s.fd, err)
		}
		s.client = newPMIClient(conn)
	}
	unfinished.Store(s, nil)
	_, err := s.client.call(ctx, "init pmi_version=1 pmi_subversion=1", "response_to_init")
	return err
}

func (s *pmiSession) finalize() {
	s.finalized.Do(func() {
		if s.client != nil {
			s.client.close()
			unfinished.Delete(s)
		}
	})
}
