package diag_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/diag"
	"github.com/tagwire/tagwire/worker"
)

func TestHandler(t *testing.T) {
	s := worker.Snapshot{Endpoints: []worker.EndpointSnapshot{{State: "ended", Error: "<script>"}}}
	encoded, err := json.Marshal(s)
	require.NoError(t, err)
	const plain, asJSON = "text/plain; charset=utf-8", "application/json"
	for _, c := range []struct {
		method, target, accept string
		status                 int
		contentType, body      string
	}{
		{"GET", "/", "text/html,*/*", http.StatusOK, plain, s.String()},
		{"GET", "/any?format=JSON", "", http.StatusOK, asJSON, string(encoded)},
		{"GET", "/", asJSON, http.StatusOK, asJSON, string(encoded)},
		{"GET", "/?format=text", asJSON, http.StatusOK, plain, s.String()},
		{"GET", "/?format=xml", "", http.StatusBadRequest, plain, `there is no format "xml": use text or json`},
		{"POST", "/", "", http.StatusMethodNotAllowed, plain, "a snapshot can only be read: use GET"},
	} {
		r, w := httptest.NewRequest(c.method, c.target, nil), httptest.NewRecorder()
		r.Header.Set("Accept", c.accept)
		diag.Handler(func() worker.Snapshot { return s }).ServeHTTP(w, r)
		assert.Equal(t, c.status, w.Code, c)
		assert.Equal(t, c.contentType, w.Header().Get("Content-Type"), c)
		assert.Equal(t, "nosniff", w.Header().Get("X-Content-Type-Options"), c)
		assert.Equal(t, c.body+"\n", w.Body.String(), c)
	}
}

func TestVarIsReadAfresh(t *testing.T) {
	w, err := worker.New(worker.WithLanes("self"))
	require.NoError(t, err)
	v := diag.Var(w.Snapshot)
	assert.Contains(t, v.String(), `"closed":false`)
	require.NoError(t, w.Close(t.Context()))
	assert.Contains(t, v.String(), `"closed":true`)
}
