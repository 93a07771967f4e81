package symbol

import "commlens/profiler/format"

// Place is a function of MPI or OpenSHMEM, and the site that calls it. Places
// from one Resolver can be compared, and serve as keys.
type Place struct {
	Call string `json:"call"` // empty where a trace begins or ends without a call
	*Site
}

// nowhere is the site of a place that has only a name.
var nowhere = &Site{Callers: []Location{}}

// Named returns a place that has only a name, and an empty site.
func Named(call string) Place { return Place{call, nowhere} }

// Place resolves p.Sites[index], with the name of the function that it calls.
func (r *Resolver) Place(p *format.Profile, index int) Place {
	return Place{p.Functions[p.Sites[index].Function].Name, r.Site(p, index)}
}

// String returns "MPI_Send in function (file:line)", or as much of it as is known.
func (p Place) String() string {
	if p.Site == nowhere {
		return p.Call
	}
	return p.Call + " in " + p.Location.String()
}
