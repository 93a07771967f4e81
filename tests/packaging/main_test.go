// Package packaging tests the build, the installed tree and the packages.
package packaging

import (
	"testing"

	"commlens/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
