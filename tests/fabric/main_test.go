// Package fabric tests the fabric's commands, agent and server on simulated networks.
package fabric

import (
	"testing"

	"commlens/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
