// Package analysis tests what the tool makes of real runs.
package analysis

import (
	"testing"

	"commlens/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
