package diag

import (
	"encoding/json"
	"expvar"
	"fmt"
	"net/http"
	"strings"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/worker"
)

// Snapshot is the snapshot of a worker or of a communicator.
type Snapshot interface {
	worker.Snapshot | collectives.Snapshot
}

// Var returns a variable for [expvar.Publish] whose value is a new snapshot each time
// that it is read. Give it the Snapshot method of a worker or communicator.
func Var[S Snapshot](snapshot func() S) expvar.Var {
	return expvar.Func(func() any { return snapshot() })
}

// Handler returns a handler that answers GET and HEAD, at any path, with a new snapshot.
// Give it the Snapshot method of a worker or communicator.
//
// The answer is plain text, or JSON if the query has format=json or the Accept header
// names application/json. The text shortens long lists, and the JSON does not.
func Handler[S Snapshot](snapshot func() S) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "a snapshot can only be read: use GET", http.StatusMethodNotAllowed)
			return
		}
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff") // errors quote peers, so a browser must not take the text for HTML

		switch format := formatOf(r); format {
		case "text":
			header.Set("Content-Type", "text/plain; charset=utf-8")
			fmt.Fprintln(w, snapshot())
		case "json":
			header.Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(snapshot()) // it fails only if the client has gone
		default:
			http.Error(w, fmt.Sprintf("there is no format %.40q: use text or json", format), http.StatusBadRequest)
		}
	})
}

func formatOf(r *http.Request) string {
	if format := r.URL.Query().Get("format"); format != "" {
		return strings.ToLower(format)
	}
	if strings.Contains(r.Header.Get("Accept"), "application/json") {
		return "json"
	}
	return "text"
}
