// Package calls is the one table of what MPI and OpenSHMEM functions mean.
//
// Profiles and traces store only a function's name and class. [Lookup] turns the
// name into [Facts], such as "a nonblocking synchronous send" or "a gather with
// varying counts", so that no analysis has to take names apart. The library's
// wrappers are generated from the same table.
//
// The package is public, for programs that read runs. Facts and their values may
// be added. Their numbers are stored nowhere and may change. [Recording] serves
// the wrapper generator, and changes with it.
package calls

import (
	"slices"
	"strings"

	"commlens/profiler/format"
)

// Call is the meaning of one function.
type Call struct {
	Name  string // what it counts under
	Class format.Class
	Facts
	Recording
}

// Recording tells the wrapper generator how to record a function.
type Recording struct {
	// Shape names the code that records it; empty if it is only timed.
	Shape string
	// Roles names its leading parameters, by position, since the headers'
	// names differ. "_" is one that does not matter. Do not modify it.
	Roles []string
	// ElementBytes is the size of an OpenSHMEM element where the name gives it
	// in bits, and 0 where the type of a parameter does.
	ElementBytes int
	// Listed is set if the table has the function.
	Listed bool
}

// Unknown is the shape of a function that may move data which cannot be counted.
// A call of it marks the profile as partial.
const Unknown = "unknown"

// row gives the meaning of some functions, named with spaces between.
type row struct {
	names string
	class format.Class
	shape string
	roles string
	facts Facts
}

func (r row) call(name string) Call {
	recording := Recording{Shape: r.shape, Roles: slices.Clip(strings.Fields(r.roles)), Listed: r.names != ""}
	return Call{Name: name, Class: r.class, Facts: r.facts, Recording: recording}
}

// Lookup returns the meaning of a function. One that the table does not list
// is local; the build then checks its parameters for signs of communication.
func Lookup(name string) Call {
	call := Call{Class: local}
	family := FamilyOf(name)
	switch family {
	case MPI:
		call = lookupMPI(name)
	case OpenSHMEM:
		call = lookupShmem(name)
	}
	call.Family = family
	return call
}

// FamilyOf returns the API that a recorded function belongs to.
func FamilyOf(name string) Family {
	switch {
	case name == "":
		return NoFamily
	case strings.HasPrefix(name, "MPI_") || strings.HasPrefix(name, "MPIX_"):
		return MPI
	}
	return OpenSHMEM // its oldest functions, such as start_pes, have no prefix
}
