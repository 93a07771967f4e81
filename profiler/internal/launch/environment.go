package launch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"commlens/profiler/config"
)

const (
	preloadVariable = "LD_PRELOAD"
	libraryPath     = "LD_LIBRARY_PATH"
	dirVariable     = "COMMLENS_DIR"
	launchVariable  = "COMMLENS_LAUNCH"
)

// Environment is a list of NAME=value pairs.
type Environment []string

// Lookup returns a variable's value, and whether it is set.
func (e Environment) Lookup(name string) (string, bool) {
	for _, pair := range e {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Get returns a variable's value, or "".
func (e Environment) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// With returns a copy in which a variable has the given value.
func (e Environment) With(name, value string) Environment {
	others := slices.DeleteFunc(slices.Clone(e), func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	return append(others, name+"="+value)
}

// settings returns the names that are meant as settings, misspelt ones included,
// so that rank 0 can warn of those wherever it runs.
func (e Environment) settings() []string {
	var names []string
	for _, pair := range e {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, config.Prefix) {
			names = append(names, name)
		}
	}
	return names
}

// preloading returns e with the library preloaded, and the variables that do it.
func (e Environment) preloading(library string) (Environment, []string, error) {
	names := []string{preloadVariable}
	if strings.Contains(library, ":") {
		return nil, nil, fmt.Errorf("the loader cannot preload %s, "+
			"because its path holds a colon; move the installation", library)
	}
	// LD_PRELOAD is split at spaces too, and LD_LIBRARY_PATH is not.
	if strings.Contains(library, " ") {
		e = e.With(libraryPath, appendEntry(e.Get(libraryPath), filepath.Dir(library), ":"))
		library, names = filepath.Base(library), append(names, libraryPath)
	}
	return e.With(preloadVariable, addPreload(e.Get(preloadVariable), library)), names, nil
}

// addPreload puts library after the user's own, of which a sanitizer or an
// allocator must stay first. It replaces another copy of itself.
func addPreload(preload, library string) string {
	entries := strings.FieldsFunc(preload, func(r rune) bool { return r == ':' || r == ' ' })
	entries = slices.DeleteFunc(entries, func(entry string) bool {
		return filepath.Base(entry) == filepath.Base(library)
	})
	return strings.Join(append(entries, library), ":")
}

func appendEntry(list, entry, separator string) string {
	switch {
	case list == "":
		return entry
	case slices.Contains(strings.Split(list, separator), entry):
		return list
	}
	return list + separator + entry
}

// inRank reports whether a launcher started this process as one of its ranks.
func (e Environment) inRank() bool {
	// A batch script has SLURM_PROCID too, and so has the shell of salloc, whose
	// step has one of the highest ids.
	const longestStepID = 9
	if step := e.Get("SLURM_STEP_ID"); e.Get("SLURM_PROCID") != "" && step != "" && len(step) <= longestStepID {
		return true
	}
	return slices.ContainsFunc([]string{
		"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE", "FLUX_TASK_RANK",
	}, func(name string) bool { return e.Get(name) != "" })
}
