package testbed_test

import (
	"bytes"
	"runtime"
	"testing"

	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

func TestAMeasuredPeakIsTheCommandsOwn(t *testing.T) {
	NeedCommand(t, "time")
	own := bytes.Repeat([]byte{1}, 128<<20)
	_, cost, err := testbed.Measure(nil, "dd", "if=/dev/zero", "of=/dev/null", "bs=32M", "count=1")
	Check(t, err)
	if mib := cost.PeakKiB >> 10; mib < 32 || mib > 48 {
		t.Errorf("dd with a buffer of 32 MiB took %d MiB", mib)
	}
	runtime.KeepAlive(own)
}
