package cluster

import (
	"context"
	"fmt"
	"sync"
)

// A pmiSession is a rank's connection to its PMI server, from init to finalize.
type pmiSession struct {
	fd        int        // inherited from the launcher; unused if client is set from the start
	client    *pmiClient // nil until it is connected
	finalized sync.Once
}

// unfinished keeps sessions that have started and are not finalized from being garbage
// collected, which would close their connections. If start-up fails, the connection thus stays
// open until the process exits. Only then does the launcher end the job, so the program has
// time to print its error.
var unfinished sync.Map

// start says init. From then on the server expects finalize.
func (s *pmiSession) start(ctx context.Context) error {
	if s.client == nil {
		conn, err := connFromFD(s.fd)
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
