package launch

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// family is a kind of launcher, by how it passes variables to its ranks.
type family int

const (
	noLauncher    family = iota // a program, or a script that may start a launcher
	otherLauncher               // it is trusted to pass on the environment
	openMPI4
	openMPI5
	hydra
	slurm
)

type launcher struct {
	family  family
	at      int    // its index in the command
	path    string // free of symbolic links
	isIntel bool
}

var launcherName = regexp.MustCompile(`^(mpirun|mpiexec|oshrun|shmemrun|orterun|prterun|srun|aprun|jsrun|lrun|ibrun|flux)([._-].*)?$`)

// findLauncher looks through the whole command, because the launcher may follow
// a prefix such as `time` or `env A=b`.
func findLauncher(command []string) launcher {
	for at, word := range command {
		if !launcherName.MatchString(filepath.Base(word)) {
			continue
		}
		path, err := exec.LookPath(word)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err == nil {
			content, _ := os.ReadFile(path) // one that cannot be read is of no known family
			return launcher{identify(path, content), at, path, isIntel(content)}
		}
	}
	return launcher{}
}

// identify tells the launchers that are all called mpirun apart by the names in
// their files, which is quicker and safer than running them.
func identify(path string, content []byte) family {
	if filepath.Base(path) == "srun" {
		return slurm
	}
	switch {
	case isIntel(content):
		return hydra
	case !bytes.HasPrefix(content, []byte(elf.ELFMAG)):
		return otherLauncher
	case bytes.Contains(content, []byte("orte_submit_init")):
		return openMPI4
	case bytes.Contains(content, []byte("prterun")):
		return openMPI5
	case bytes.Contains(content, []byte("HYDRA_")):
		return hydra
	}
	return otherLauncher
}

// assignments calls change for each variable that the launcher's own options
// set, and puts the result in place of the value.
func (l launcher) assignments(options []string, change func(name, value string) string) {
	pair := func(text string) string {
		if name, value, ok := strings.Cut(text, "="); ok {
			return name + "=" + change(name, value)
		}
		return text
	}
	list := func(text, separator string) string {
		pairs := strings.Split(text, separator)
		for i := range pairs {
			pairs[i] = pair(pairs[i])
		}
		return strings.Join(pairs, separator)
	}
	for i, option := range options {
		flag, rest := strings.Replace(option, "--", "-", 1), options[i+1:]
		switch {
		case l.family == slurm && strings.HasPrefix(option, "--export="):
			options[i] = "--export=" + list(strings.TrimPrefix(option, "--export="), ",")
		case len(rest) == 0:
		case l.family == slurm && option == "--export":
			rest[0] = list(rest[0], ",")
		case l.family == openMPI4 || l.family == openMPI5:
			if flag == "-x" {
				rest[0] = pair(rest[0])
			} else if option == envList {
				rest[0] = list(rest[0], ";")
			}
		case l.family == hydra && (flag == "-env" || flag == "-genv"):
			if strings.Contains(rest[0], "=") {
				rest[0] = pair(rest[0])
			} else if len(rest) > 1 {
				rest[1] = change(rest[0], rest[1])
			}
		}
	}
}

// exportEach adds -x options to every program of an MPMD command, since in Open
// MPI 4 they hold for one program only. It leaves out a name that the user
// assigns: of two options for one name, Open MPI 5 obeys the first.
func exportEach(options, names []string) []string {
	segment := options
	if colon := slices.Index(options, ":"); colon >= 0 {
		segment = options[:colon+1]
	}
	var result []string
	for _, name := range names {
		if !slices.ContainsFunc(segment, func(option string) bool { return strings.HasPrefix(option, name+"=") }) {
			result = append(result, "-x", name)
		}
	}
	result = append(result, segment...)
	if len(segment) < len(options) {
		result = append(result, exportEach(options[len(segment):], names)...)
	}
	return result
}

// exportSlurm extends an --export option that would leave names out.
func exportSlurm(options, names []string) {
	for i, option := range options {
		if list, ok := strings.CutPrefix(option, "--export="); ok {
			options[i] = "--export=" + extendSlurmList(list, names)
		} else if option == "--export" && i+1 < len(options) {
			options[i+1] = extendSlurmList(options[i+1], names)
		}
	}
}

func extendSlurmList(list string, names []string) string {
	entries := strings.Split(list, ",")
	if slices.ContainsFunc(entries, func(entry string) bool { return strings.EqualFold(entry, "ALL") }) {
		return list
	}
	if strings.EqualFold(list, "NONE") || strings.EqualFold(list, "NIL") {
		entries = nil
	}
	for _, name := range names {
		if !slices.ContainsFunc(entries, func(entry string) bool {
			return entry == name || strings.HasPrefix(entry, name+"=")
		}) {
			entries = append(entries, name)
		}
	}
	return strings.Join(entries, ",")
}

// isBinary reports whether word names a compiled program, as a path or a command.
func isBinary(word string) bool {
	path, err := exec.LookPath(word)
	if err != nil {
		return false
	}
	file, err := elf.Open(path)
	return err == nil && file.Close() == nil
}
