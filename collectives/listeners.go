package collectives

import (
	"log/slog"

	"github.com/tagwire/tagwire/worker"
)

// narrowListeners keeps the worker to loopback and Unix sockets if the cards, which
// have been checked, show that the job is on one host. The job works either way.
func (j *job) narrowListeners(cards [][]byte, log *slog.Logger) {
	addresses := make([]worker.Address, len(cards))
	for rank, card := range cards {
		_ = addresses[rank].UnmarshalBinary(card[cardFixed:]) // an empty address is an error below
	}
	err := j.worker.NarrowListeners(addresses)
	if err != nil && log != nil {
		log.Warn("this rank may still listen on every interface", "error", err)
	}
}
