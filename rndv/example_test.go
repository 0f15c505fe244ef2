package rndv_test

import (
	"fmt"
	"log"

	"github.com/tagwire/tagwire/rndv"
)

// Ten bytes go as pieces. Calls stand in for the frames that would pass between the two.
func Example() {
	message := []byte("rendezvous")
	buf := make([]byte, len(message))
	sender := rndv.NewSender(len(message), false)

	grant := rndv.Grant{To: len(buf)}
	receiver := rndv.NewReceiver(grant)
	if err := sender.OnGrant(grant); err != nil {
		log.Fatal(err)
	}

	const limit = 4
	for step := sender.Next(limit); step.Action == rndv.SendPiece; step = sender.Next(limit) {
		piece := message[step.Offset:][:step.Len]
		sender.Did(step)

		if err := receiver.Accepts(step.Offset, len(piece)); err != nil {
			log.Fatal(err)
		}
		receiver.OnPiece(step.Offset, copy(buf[step.Offset:], piece))
		fmt.Printf("%s\n", buf[:step.Offset+step.Len])
	}
	fmt.Println(sender.Next(limit).Action, receiver.Next(limit).Action)
	// Output:
	// rend
	// rendezvo
	// rendezvous
	// Done Done
}
