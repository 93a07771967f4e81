package launch

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"commlens/profiler/config"
	"commlens/profiler/internal/launch/install"
)

// Open MPI 4 has two ways to pass a variable, -x and mca_base_env_list, and
// aborts when both are used. Where -x is ruled out, or the launcher's options
// are hidden in a script, it is told to start each rank through this tool as
// its fork agent. The settings travel under the prefix that it always passes on.
const (
	// AgentCommand is the subcommand that serves as the fork agent.
	AgentCommand  = "start-rank"
	agentVariable = "OMPI_MCA_orte_fork_agent"
	carrierPrefix = "OMPI_"
	envList       = "mca_base_env_list"
)

// withAgent returns e with the tool as the first fork agent.
func (e Environment) withAgent(tool string) Environment {
	if strings.Contains(tool, " ") {
		return e // Open MPI splits the agent's command at spaces
	}
	for _, name := range e.settings() {
		e = e.With(carrierPrefix+name, e.Get(name))
	}
	if strings.Contains(e.Get(agentVariable), AgentCommand) {
		return e
	}
	return e.With(agentVariable, strings.TrimSpace(tool+" "+AgentCommand+" "+e.Get(agentVariable)))
}

// Agent plans the start of one rank by the fork agent.
func Agent(tree install.Tree, command []string, environ Environment) (*Plan, error) {
	for _, pair := range environ {
		if carried, ok := strings.CutPrefix(pair, carrierPrefix+config.Prefix); ok {
			name, value, _ := strings.Cut(config.Prefix+carried, "=")
			if _, set := environ.Lookup(name); !set {
				environ = environ.With(name, value)
			}
		}
	}
	plan, err := newPlan(tree, command, environ)
	if err != nil {
		return nil, err
	}
	// Open MPI also finds a program in the working directory.
	if _, err := exec.LookPath(command[0]); err != nil && !strings.Contains(command[0], "/") {
		plan.path = "./" + command[0]
	}
	return plan, nil
}

// takesExports reports whether -x options would reach all ranks of an Open MPI 4
// launcher, and not make it abort.
func (l launcher) takesExports(options []string, environ Environment) bool {
	for _, flag := range []string{"-app", "-tune", "-am"} { // each names a file of further options
		if slices.Contains(options, flag) || slices.Contains(options, "-"+flag) {
			return false
		}
	}
	for _, parameter := range []string{envList, "mca_base_param_files", "mca_base_envar_file_prefix"} {
		if _, set := environ.Lookup("OMPI_MCA_" + parameter); set || slices.Contains(options, parameter) {
			return false
		}
	}
	prefix := cmp.Or(environ.Get("OPAL_PREFIX"), filepath.Join(filepath.Dir(l.path), ".."))
	files := []string{filepath.Join(environ.Get("HOME"), ".openmpi", "mca-params.conf")}
	for _, pattern := range []string{prefix + "/etc", prefix + "/etc/openmpi", "/etc", "/etc/openmpi*"} {
		matches, _ := filepath.Glob(pattern + "/openmpi-mca-params*.conf")
		files = append(files, matches...)
	}
	return !slices.ContainsFunc(files, setsEnvList)
}

func setsEnvList(file string) bool {
	text, _ := os.ReadFile(file) // Open MPI cannot read it either
	for line := range bytes.Lines(text) {
		if setting, _, _ := bytes.Cut(line, []byte("#")); bytes.Contains(setting, []byte(envList)) {
			return true
		}
	}
	return false
}
