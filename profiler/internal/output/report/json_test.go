package report

import (
	"encoding/json"
	"strings"
	"testing"

	"commlens/profiler/internal/runtest"
)

func TestJSONHonoursOmitempty(t *testing.T) {
	var out strings.Builder
	runtest.Check(t, JSON(&out, struct {
		Always []string `json:"always"`
		Empty  []string `json:"empty,omitempty"`
		Filled []string `json:"filled,omitempty"`
	}{Empty: []string{}, Filled: []string{"a"}}))
	var got map[string]any
	runtest.Check(t, json.Unmarshal([]byte(out.String()), &got))
	runtest.Equal(t, "keys", got, map[string]any{"schema": 1.0, "always": []any{}, "filled": []any{"a"}})
}
