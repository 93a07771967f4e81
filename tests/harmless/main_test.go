// Package harmless tests that a job runs and ends as it would without the profiler.
package harmless

import (
	"testing"

	"commlens/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
