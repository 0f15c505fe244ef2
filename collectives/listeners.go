package collectives

import (
	"log/slog"

	"github.com/tagwire/tagwire/worker"
)

// narrowListeners keeps the worker to loopback and Unix sockets if the payloads, which
// have been checked, show that the job is on one host. The job works either way.
func (j *job) narrowListeners(payloads [][]byte, log *slog.Logger) {
	addresses := make([]worker.Address, len(payloads))
	for rank, payload := range payloads {
		_ = addresses[rank].UnmarshalBinary(payload[payloadFixed:]) // an empty address is an error below
	}
	err := j.worker.NarrowListeners(addresses)
	if err != nil && log != nil {
		log.Warn("this rank may still listen on every interface", "error", err)
	}
}
