package tagnet_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/tagwire/tagwire/tagnet"
	"github.com/tagwire/tagwire/worker"
)

// An HTTP server and its client. They would usually be two processes, with a
// worker and a Host each, and the client would be given the server's address.
func Example() {
	if err := serveAndFetch(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: you asked for /weather
}

func serveAndFetch(ctx context.Context) (err error) {
	w, err := worker.New(worker.WithListen("127.0.0.1:0"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close(ctx)) }()
	host, err := tagnet.NewHost(w)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, host.Close(ctx)) }()

	listener, err := host.Listen("web")
	if err != nil {
		return err
	}
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprintln(w, "you asked for", r.URL.Path)
		}))
	}()

	dialer := tagnet.Dialer{Host: host, To: w.Address(), Service: "web"}
	client := http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}
	response, err := client.Get("http://server/weather")
	if err != nil {
		return err
	}
	_, err = io.Copy(os.Stdout, response.Body)
	return errors.Join(err, response.Body.Close())
}
