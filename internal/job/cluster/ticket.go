package cluster

import (
	"context"
	"fmt"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
)

// A ticket is the venue of a job whose root is running already.
type ticket [128]byte

// Ticket returns what is in the job's ID, or the zero Ticket if it was given none.
func (j *Job) Ticket() (t bootstrap.Ticket) {
	if id, ok := j.venue.(ticket); ok {
		t, _ = bootstrap.Unpack(id) // parseID has checked it
	}
	return t
}

func parseID(text string) (venue, error) {
	id, err := bootstrap.ParseID(text)
	if err == nil {
		_, err = bootstrap.Unpack(id)
	}
	if err != nil {
		return nil, fmt.Errorf("TAGWIRE_ID: %w", err)
	}
	return ticket(id), nil
}

func (ticket) meet(ctx context.Context, v visit) ([][]byte, error) {
	t := v.Ticket()
	cards, err := bootstrap.Join(ctx, t, v.entry)
	if err != nil && outOfReach(t) {
		err = fmt.Errorf("%w; the job's root listens on loopback in another network namespace: start such ranks by hand, and set %s", err, rootAdvice)
	}
	return cards, err
}
