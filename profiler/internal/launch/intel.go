package launch

import (
	"bytes"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

var passesOptionsToHydra = regexp.MustCompile(`mpiexec\.hydra"? "\$@"`)

// isIntel knows Intel's mpiexec, and scripts that pass their options on to it, as its mpirun does.
func isIntel(content []byte) bool {
	if bytes.HasPrefix(content, []byte("#!")) {
		return bytes.Contains(content, []byte("I_MPI_")) && passesOptionsToHydra.Match(content)
	}
	return bytes.Contains(content, []byte("libmpi_ilp64.so")) && bytes.Contains(content, []byte("HYDRA_"))
}

// intelPreloads are the options by which Intel's launcher replaces LD_PRELOAD,
// whatever else sets it, and the library that each puts there.
var intelPreloads = map[string]string{
	"-ilp64": "libmpi_ilp64.so", "-check_mpi": "libVTmc.so", "-check": "libVTmc.so", "-trace": "libVT.so",
}

// intelValues says how many values follow the options whose value may name a command.
var intelValues = map[string]int{
	"-bootstrap": 1, "-bootstrap-exec": 1, "-launcher": 1, "-launcher-exec": 1, "-rmk": 1, "-demux": 1,
	"-host": 1, "-hosts": 1, "-f": 1, "-hostfile": 1, "-machinefile": 1, "-machine": 1, "-genv": 2, "-env": 2,
}

// adoptIntelPreload takes such an option out of the command, and preloads its
// library after the profiler, which then sees the program's own calls.
func (p *Plan) adoptIntelPreload(l launcher, library string) {
	for i := l.at + 1; i < len(p.Command) && !isCommand(p.Command[i]); i++ {
		option := strings.Replace(p.Command[i], "--", "-", 1)
		other, found := intelPreloads[option]
		if !found {
			if intelValues[option] == 2 && i+1 < len(p.Command) && strings.Contains(p.Command[i+1], "=") {
				i++ // NAME=value is one word
			} else {
				i += intelValues[option]
			}
			continue
		}
		end := i + 1
		if option != "-ilp64" && end < len(p.Command) && strings.HasSuffix(p.Command[end], ".so") {
			other, end = p.Command[end], end+1
		}
		// Without a program after it, the word may be the argument of one that only the nodes have.
		if !slices.ContainsFunc(p.Command[end:], isCommand) {
			return
		}
		p.Command = slices.Delete(p.Command, i, end)
		preload := library + ":" + other
		l.assignments(p.Command[l.at+1:], func(name, value string) string {
			if name == preloadVariable {
				return preload
			}
			return value
		})
		// The launcher's own processes must not load it, so it stays out of the environment.
		if !l.assigns(p.Command[l.at+1:], preloadVariable) || slices.Contains(p.Command, ":") {
			p.Command = slices.Insert(p.Command, l.at+1, "-genv", preloadVariable, preload)
		}
		p.forwarded = slices.DeleteFunc(p.forwarded, func(name string) bool { return name == preloadVariable })
		return
	}
}

// isCommand reports whether Hydra could start a word, which it also seeks in the working directory.
func isCommand(word string) bool {
	_, onPath := exec.LookPath(word)
	_, here := exec.LookPath("./" + word)
	return onPath == nil || here == nil
}
