// Package launch starts a command so that the library and its settings reach
// every rank, on whichever node it runs.
package launch

import (
	"cmp"
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"

	"commlens/profiler/config"
	"commlens/profiler/internal/launch/install"
	"commlens/profiler/run"
)

// Plan is a command that is ready to start.
type Plan struct {
	Command []string
	Environ Environment
	// InRank is set inside a launcher, where the command takes this process's
	// place.
	InRank bool

	path      string   // of the executable, if it is not Command[0]
	forwarded []string // the variables that ranks need
	earlier   []string // the runs that were there before
}

func newPlan(tree install.Tree, command []string, environ Environment) (*Plan, error) {
	library, err := tree.Library()
	if err != nil {
		return nil, err
	}
	plan := &Plan{Command: slices.Clone(command)}
	plan.Environ, plan.forwarded, err = environ.preloading(library)
	return plan, err
}

// Prepare plans a profiled start of command, which may be a rank's program, a
// launcher, or a script that runs launchers.
func Prepare(tree install.Tree, command []string, environ Environment) (*Plan, error) {
	plan, err := newPlan(tree, command, environ)
	if err != nil {
		return nil, err
	}
	l := findLauncher(command)
	plan.InRank = l.family == noLauncher && environ.inRank()
	if plan.InRank {
		return plan, nil
	}
	library, _ := tree.Library()
	if strings.Contains(library, " ") {
		library = install.LibraryName
	}
	plan.adoptAssignments(l, library)
	if l.isIntel {
		plan.adoptIntelPreload(l, library)
	}
	dir, err := filepath.Abs(plan.Environ.Get(dirVariable))
	if err != nil {
		return nil, err
	}
	id := cmp.Or(plan.Environ.Get(launchVariable), ownLaunch+rand.Text())
	plan.Environ = plan.Environ.With(dirVariable, dir).With(launchVariable, id)
	plan.forwarded = append(plan.forwarded, plan.Environ.settings()...)
	plan.forward(l, tree.Tool)
	plan.earlier = run.Folders(dir)
	return plan, nil
}

// adoptAssignments takes in what the user's launcher options set, since those
// override the environment.
func (p *Plan) adoptAssignments(l launcher, library string) {
	l.assignments(p.Command[l.at+1:], func(name, value string) string {
		switch {
		case name == preloadVariable:
			return addPreload(value, library)
		case name == libraryPath && slices.Contains(p.forwarded, libraryPath):
			return appendEntry(value, p.Environ.Get(libraryPath), ":")
		case name == dirVariable || name == launchVariable:
			if absolute, err := filepath.Abs(value); err == nil && name == dirVariable {
				value = absolute
			}
			p.Environ = p.Environ.With(name, value)
		case strings.HasPrefix(name, config.Prefix) && !slices.Contains(p.Command, ":"):
			p.Environ = p.Environ.With(name, value)
		}
		return value
	})
}

// forward makes the launcher pass on the forwarded variables.
func (p *Plan) forward(l launcher, tool string) {
	head, options := p.Command[:l.at+1], p.Command[l.at+1:]
	switch l.family {
	case openMPI4:
		if l.takesExports(options, p.Environ) {
			options = exportEach(options, p.forwarded)
		} else {
			p.Environ = p.Environ.withAgent(tool)
		}
	case openMPI5:
		options = exportEach(options, p.forwarded)
	case hydra:
		// Hydra passes everything unless told not to. A later option prevails.
		var exports []string
		for _, name := range p.forwarded {
			if !l.assigns(options, name) || slices.Contains(options, ":") {
				exports = append(exports, "-genv", name, p.Environ.Get(name))
			}
		}
		options = append(exports, options...)
	case slurm:
		exportSlurm(options, p.forwarded)
	case noLauncher, otherLauncher:
		const harvested = "PMIX_MCA_pmdl_ompi_include_envars" // what Open MPI 5 passes on
		patterns := cmp.Or(p.Environ.Get(harvested), "OMPI_*,OPAL_*") + "," + strings.Join(p.forwarded, ",")
		p.Environ = p.Environ.withAgent(tool).With(harvested, patterns)
	}
	// sbatch --export=NONE leaves these behind for each srun in the job.
	for _, name := range []string{"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"} {
		if list := p.Environ.Get(name); list != "" {
			p.Environ = p.Environ.With(name, extendSlurmList(list, p.forwarded))
		}
	}
	p.Command = slices.Concat(head, options)
}

func (l launcher) assigns(options []string, variable string) (assigned bool) {
	l.assignments(options, func(name, value string) string {
		assigned = assigned || name == variable
		return value
	})
	return assigned
}

// Dir returns where the runs go.
func (p *Plan) Dir() string { return p.Environ.Get(dirVariable) }

// Runs returns the runs that the command has made, oldest first, and the reason
// why each other new run cannot be read.
func (p *Plan) Runs() (runs []*run.Run, unreadable []error) {
	for _, dir := range run.Folders(p.Dir()) {
		if _, old := slices.BinarySearch(p.earlier, dir); old {
			continue
		}
		if r, err := run.Open(dir); err != nil {
			unreadable = append(unreadable, err)
		} else if r.LaunchID == p.Environ.Get(launchVariable) {
			runs = append(runs, r)
		}
	}
	slices.SortStableFunc(runs, func(a, b *run.Run) int { return a.Start.Compare(b.Start) })
	return runs, unreadable
}

// Programs returns the words of a command that may name the ranks' programs.
func Programs(command []string) []string {
	l := findLauncher(command)
	if l.family == noLauncher {
		return command[:1]
	}
	var programs []string
	found := false
	for _, word := range command[l.at+1:] {
		if word == ":" {
			found = false
		} else if !found && isBinary(word) {
			programs, found = append(programs, word), true
		}
	}
	return programs
}
