package diag_test

import (
	"context"
	"encoding/json"
	"errors"
	"expvar"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/diag"
	"github.com/tagwire/tagwire/tl/mem"
)

func ExampleHandler() {
	ctx := context.Background()
	comms, err := collectives.Local(ctx, 2)
	if err != nil {
		log.Fatal(err)
	}
	comms[0].IRecv(mem.Of(make([]float64, 4)), 1, 7) // rank 1 never sends it

	mux := http.NewServeMux()
	mux.Handle("/debug/tagwire", diag.Handler(comms[0].Snapshot))

	// A program would serve mux on a port that only its operators can reach.
	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequest("GET", "/debug/tagwire?format=json", nil))
	var s collectives.Snapshot
	if err := json.NewDecoder(answer.Body).Decode(&s); err != nil {
		log.Fatal(err)
	}
	for _, op := range s.Pending {
		fmt.Println("a", op.Kind, "from rank", op.Rank, "with tag", op.Tag, "waits for", op.WaitsFor)
	}

	if err := errors.Join(comms[0].Close(ctx), comms[1].Close(ctx)); err != nil {
		log.Fatal(err)
	}
	// Output: a receive from rank 1 with tag 7 waits for a matching message
}

func ExampleVar() {
	ctx := context.Background()
	c, err := collectives.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}

	// Where the program serves http.DefaultServeMux, it now appears at /debug/vars.
	if expvar.Get("tagwire") == nil { // a name can be published only once
		expvar.Publish("tagwire", diag.Var(c.Snapshot))
	}

	fmt.Printf("%.18s\n", expvar.Get("tagwire"))

	if err := c.Close(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: {"rank":0,"size":1
}
