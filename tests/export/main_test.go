// Package export tests each export and the page, with the format's own reader.
package export

import (
	"testing"

	"commlens/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
