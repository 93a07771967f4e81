package fabric

import "commlens/profiler/internal/topology"

// CarryOver takes a value for each link of one network, and returns those for
// another description of it. A link that the first lacks gets the zero value.
func CarryOver[T any](values []T, from, to *topology.Network) []T { return carryOver(values, from, to) }
