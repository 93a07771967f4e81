// Wrapgen writes the wrappers for the installed MPI and OpenSHMEM libraries.
//
//	wrapgen FOLDER COMPILER...
//
// Each COMPILER is an mpicc or an oshcc. For the nth of them, FOLDER gets
// backend_n.c and its compiler options in backend_n.flags. It also gets the
// tables and stubs that all of them share, and build.json, which lists what was
// left out and why, and the functions whose traffic is unknown.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"commlens/profiler/config"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "wrapgen:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: wrapgen FOLDER COMPILER")
	}
	folder := args[0]
	files := map[string]string{}
	var backends []*backend
	for i, compiler := range args[1:] {
		source, flags := fmt.Sprintf("backend_%d.c", i), fmt.Sprintf("backend_%d.flags", i)
		files[source], files[flags] = generated+"typedef int cl_no_backend;\n", ""
		lib, err := inspect(compiler, folder)
		if err != nil {
			fmt.Fprintf(os.Stderr, "wrapgen: leaving out %s: %v\n", compiler, err)
			continue
		}
		if slices.ContainsFunc(backends, func(b *backend) bool { return b.Name == lib.abi }) {
			continue
		}
		b, err := newBackend(lib)
		if err != nil {
			return fmt.Errorf("%s: %w", compiler, err)
		}
		backends = append(backends, b)
		files[source], files[flags] = b.source(), strings.Join(lib.flags, "\n")+"\n"
		b.summarise()
	}
	if len(backends) == 0 {
		return errors.New("no usable MPI or OpenSHMEM: put an mpicc or an oshcc on the PATH")
	}

	table := newSymbolTable(backends)
	files["constants.h"] = constantsHeader()
	files["symbols.h"] = table.header()
	files["tables.c"] = table.tables(backends)
	files["stubs.S"] = table.stubs()
	files["fortran.c"] = table.fortranWrappers()
	files["wrap.flags"] = table.wrapOptions()
	manifest, err := json.MarshalIndent(map[string]any{"version": config.Version, "backends": backends}, "", "  ")
	if err != nil {
		return err
	}
	files["build.json"] = string(manifest) + "\n"
	return writeChanged(folder, files)
}

const generated = "/* Written by c/wrapgen. */\n"

// writeChanged leaves equal files alone, so that they are not compiled again.
func writeChanged(folder string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(folder, name)
		if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, []byte(content)) {
			continue
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// text builds a generated file line by line.
type text struct{ strings.Builder }

func (t *text) line(format string, args ...any) {
	t.WriteString(fmt.Sprintf(format, args...) + "\n")
}
