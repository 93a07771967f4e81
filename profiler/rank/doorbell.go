package rank

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// doorbell wakes a goroutine that sleeps in the kernel, on a thread of its own. A channel
// would wake other threads of Go's too, and each stops the rank at a moment of its own.
type doorbell struct{ rung atomic.Uint32 }

func (b *doorbell) ring() {
	const wakePrivate = 129
	if b.rung.Swap(1) == 0 {
		_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.rung)), wakePrivate, 1) // it cannot fail
	}
}

// wait returns once the bell has rung since it last returned.
func (b *doorbell) wait() {
	const waitPrivate = 128
	for b.rung.Swap(0) == 0 {
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.rung)), waitPrivate, 0, 0, 0, 0)
	}
}
