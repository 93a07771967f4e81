// Package record tests that a profile holds exactly what a program did.
package record

import (
	"testing"

	"commlens/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
