package config

// What the profiler takes of a rank's resources.
const (
	// LimitShare is how many times over ulimit -v and -d must hold the profiler.
	LimitShare = 20
	// FixedSpace is the address space of the library itself, and of the arena that the
	// C library's malloc gives to the worker.
	FixedSpace = 72 << 20
	// StartSpace is what a rank maps as it starts, besides the stacks of its threads.
	StartSpace = 52 << 20
	// GoThreads is how many threads are started for Go, besides the worker.
	GoThreads = 7
)
