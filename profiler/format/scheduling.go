package format

// Scheduling is what the kernel did with a process's main thread. A part that the
// kernel does not count is 0.
type Scheduling struct {
	QueuedNs   uint64 `msgpack:"queued_ns"`  // ready to run, but waiting for a CPU
	Migrations uint64 `msgpack:"migrations"` // moves from one CPU to another
}

// Since returns what was added to an earlier reading.
func (s Scheduling) Since(earlier Scheduling) Scheduling {
	return Scheduling{s.QueuedNs - min(earlier.QueuedNs, s.QueuedNs), s.Migrations - min(earlier.Migrations, s.Migrations)}
}
