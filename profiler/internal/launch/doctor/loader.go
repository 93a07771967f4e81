package doctor

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"commlens/profiler/internal/launch"
)

// dependency is a shared library that a program needs, directly or not.
type dependency struct {
	name    string
	path    string // empty if it cannot be found
	through string // the library that needs it; empty for the program itself
}

// dependencies follows the dynamic loader's rules. It does not ask ldd, which
// may run the program.
func dependencies(path string, program *elf.File, environ launch.Environment) []dependency {
	type loaded struct {
		dependency
		needed, rpath, runpath []string
	}
	describe := func(d dependency, file *elf.File, inherited []string) loaded {
		needed, _ := file.ImportedLibraries()
		return loaded{
			d, needed, append(searchPath(file, elf.DT_RPATH, d.path), inherited...),
			searchPath(file, elf.DT_RUNPATH, d.path),
		}
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	user := filepath.SplitList(environ.Get("LD_LIBRARY_PATH"))
	system := append(configuredFolders("/etc/ld.so.conf"), "/lib64", "/usr/lib64", "/lib", "/usr/lib")
	var found []dependency
	for queue := []loaded{describe(dependency{path: path}, program, nil)}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		folders := slices.Concat(user, parent.runpath, system)
		if len(parent.runpath) == 0 {
			folders = slices.Concat(parent.rpath, folders)
		}
		for _, name := range parent.needed {
			if slices.ContainsFunc(found, func(d dependency) bool { return d.name == name }) {
				continue
			}
			d := dependency{name: name, through: parent.name}
			if file, path := findLibrary(name, folders, program); file != nil {
				d.path = path
				queue = append(queue, describe(d, file, parent.rpath))
				_ = file.Close()
			}
			found = append(found, d)
		}
	}
	return found
}

func findLibrary(name string, folders []string, program *elf.File) (*elf.File, string) {
	if strings.Contains(name, "/") {
		folders = []string{""}
	}
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if file, err := elf.Open(path); err == nil {
			if sameArchitecture(file, program) {
				return file, path
			}
			_ = file.Close()
		}
	}
	return nil, ""
}

func sameArchitecture(a, b *elf.File) bool { return a.Machine == b.Machine && a.Class == b.Class }

func searchPath(file *elf.File, tag elf.DynTag, path string) []string {
	values, _ := file.DynString(tag)
	origin := filepath.Dir(path)
	expand := strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin)
	return filepath.SplitList(expand.Replace(strings.Join(values, ":")))
}

// configuredFolders returns the folders that ldconfig would put in its cache.
func configuredFolders(file string) (folders []string) {
	seen := map[string]bool{}
	var read func(file string)
	read = func(file string) {
		if seen[file] {
			return
		}
		seen[file] = true
		text, _ := os.ReadFile(file)
		for line := range strings.Lines(string(text)) {
			line, _, _ = strings.Cut(line, "#")
			words := strings.Fields(line)
			if len(words) < 2 || words[0] != "include" {
				folders = append(folders, words...)
				continue
			}
			for _, pattern := range words[1:] {
				if !filepath.IsAbs(pattern) {
					pattern = filepath.Join(filepath.Dir(file), pattern)
				}
				included, _ := filepath.Glob(pattern)
				for _, name := range included {
					read(name)
				}
			}
		}
	}
	read(file)
	return folders
}
