package server

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"commlens/profiler/internal/fabric/server/api"
)

// Any route and query gets JSON or a refusal, and never a failure of the server's.
func FuzzRoutes(f *testing.F) {
	f.Add("links/1", "last=1m&points=3")
	f.Add("jobs/a/ranks/0", "limit=1")
	f.Add("state", "columns=bytes,errors&job=a")
	f.Add("route", "source=n0&target=n2")
	f.Add("nodes/n0", "id=0")
	f.Fuzz(func(t *testing.T, route, parameters string) {
		w := newWorld(t)
		w.launch("a", 0, 2, 1000)
		w.pass(2)
		request := httptest.NewRequest(http.MethodGet, "http://localhost/", nil)
		request.URL.Path, request.URL.RawQuery = api.Prefix+route, parameters
		answer := w.request(request)
		if answer.Code >= http.StatusInternalServerError || answer.Code == http.StatusOK && !json.Valid(answer.Body.Bytes()) {
			t.Errorf("got %d: %.300s", answer.Code, answer.Body)
		}
	})
}
