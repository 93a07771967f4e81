// Package placement tests `commlens map`, and where the launchers then put the ranks.
package placement

import (
	"testing"

	"commlens/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
