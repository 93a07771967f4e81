package server

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"commlens/profiler/internal/fabric/server/api"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/internal/topology"
)

// sameAnswer stands for a server that gives one answer to every question.
type sameAnswer []byte

func (a sameAnswer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(a))}, nil
}

// FuzzLoad covers what `map --server` reads.
func FuzzLoad(f *testing.F) {
	pair, err := topology.NewGrid([]int{2}, false)
	runtest.Check(f, err)
	saved, err := json.Marshal(pair.Describe())
	runtest.Check(f, err)
	f.Add(append([]byte(`{"link_ids":[0,1],"interval":{"from":1,"to":2},"bytes_per_s":[5,null],`), saved[1:]...))
	f.Fuzz(func(t *testing.T, answer []byte) {
		client := api.Client{URL: "http://localhost", HTTP: &http.Client{Transport: sameAnswer(answer)}}
		if load, _, err := client.Load(t.Context(), "", 0); err == nil {
			runtest.Equal(t, "loads", len(load.Deltas), len(load.Network.Links))
		}
	})
}
