package main

import (
	"regexp"
	"slices"

	"commlens/profiler/calls"
)

var (
	mpiScope    = regexp.MustCompile(`\bMPI_(Comm|Win|File)\b`)
	mpiPending  = regexp.MustCompile(`\bMPI_(Request|Message) ?(\*|\w*\[)`)
	mpiPayload  = regexp.MustCompile(`\bvoid ?\*|\bMPI_(Datatype\b|Comm ?\*)|\bint (\w*rank|dest|source|root|peer)$`)
	shmemScope  = regexp.MustCompile(`^(const )?(int|size_t|shmemx?_(team|ctx)_t) \w*$`)
	shmemBuffer = regexp.MustCompile(`[*[]`)
)

// mayCommunicate guesses from its parameters whether a function that the table
// does not list can move data. An MPI function can if it takes a communicator,
// window or file with a buffer or a peer, or if it makes or completes a request.
// An OpenSHMEM function can if it takes an address with a PE, a count, a team or
// a context.
func (w *wrapper) mayCommunicate() bool {
	takes := func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(w.parameters, func(p parameter) bool {
			return pattern.MatchString(p.before + p.name + p.after)
		})
	}
	if w.call.Family == calls.MPI {
		return takes(mpiPending) || takes(mpiScope) && takes(mpiPayload)
	}
	return takes(shmemScope) && takes(shmemBuffer)
}

// fitsRoles reports whether the parameters are those that the table expects.
// Vendors give an extension one name and different orders of parameters.
func (w *wrapper) fitsRoles() bool {
	if len(w.call.Roles) > len(w.parameters) {
		return false
	}
	for i, role := range w.call.Roles {
		if (role == "comm" || role == "window") && !mpiScope.MatchString(w.parameters[i].before) {
			return false
		}
	}
	return true
}

// settleMeaning makes a function leave a gap if the table does not explain it.
func (w *wrapper) settleMeaning() {
	if !w.fitsRoles() || !w.call.Listed && w.mayCommunicate() {
		w.call.Form, w.call.Recording = calls.Blocking, calls.Recording{Shape: calls.Unknown}
	}
}
