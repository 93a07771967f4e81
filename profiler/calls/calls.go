// Package calls is the one table of what MPI and OpenSHMEM functions mean. The
// wrappers are generated from it.
package calls

import (
	"strings"

	"commlens/profiler/format"
)

// Mode says when an operation happens.
type Mode int

// The modes.
const (
	Blocking   Mode = iota // within the call
	Posted                 // until its request completes
	Persistent             // each time that its request is started
)

// Unknown is the shape of a function that may move data which cannot be counted.
// A call of it marks the profile as partial.
const Unknown = "unknown"

// Call is the meaning of one function.
type Call struct {
	Name  string // what it counts under
	Class format.Class
	// Shape names the way that it is recorded; empty if it is only timed.
	Shape string
	// Roles names its leading parameters, by position, since the headers'
	// names differ. "_" is one that does not matter.
	Roles []string
	Mode  Mode
	// ElementBytes is the size of an OpenSHMEM element where the name gives it
	// in bits, and 0 where the type of a parameter does.
	ElementBytes int
	// Listed is set if the table has the function.
	Listed bool
}

// row gives the meaning of some functions, named with spaces between.
type row struct {
	names string
	class format.Class
	shape string
	roles string
}

func (r row) call(name string) Call {
	return Call{Name: name, Class: r.class, Shape: r.shape, Roles: strings.Fields(r.roles), Listed: r.names != ""}
}

// Lookup returns the meaning of a function. One that the table does not list
// is local; the build then checks its parameters for signs of communication.
func Lookup(name string) Call {
	if IsMPI(name) {
		return lookupMPI(name)
	}
	return lookupShmem(name)
}

// IsMPI tells MPI's functions from OpenSHMEM's.
func IsMPI(name string) bool {
	return strings.HasPrefix(name, "MPI_") || strings.HasPrefix(name, "MPIX_")
}
