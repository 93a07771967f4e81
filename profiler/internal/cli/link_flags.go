package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"commlens/profiler/internal/launch/install"
)

var backendNames = []string{"openmpi", "mpich", "mpiabi", "shmem"}

func init() { analyses = append(analyses, linkFlagsCommand) }

func linkFlagsCommand() *cobra.Command {
	var mpi string
	var wrap bool
	command := &cobra.Command{
		Use:   "link-flags",
		Short: "Print the compiler flags that link the profiler into a program",
		Example: `  mpicc app.c $(commlens link-flags --mpi openmpi)
  mpifort app.f90 $(commlens link-flags --mpi mpich --wrap)`,
		Args: cobra.NoArgs,
		RunE: action(func(command *cobra.Command, _ []string) error {
			tree, err := install.Locate()
			if err != nil {
				return err
			}
			if command.Flags().Changed("mpi") {
				if err := checkBackend(tree, mpi); err != nil {
					return err
				}
			}
			flags, err := linkFlags(tree, wrap)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), strings.Join(flags, " "))
			return err
		}),
	}
	command.Flags().StringVar(&mpi, "mpi", "",
		"fail unless this build supports the `library`: "+strings.Join(backendNames, ", "))
	command.Flags().BoolVar(&wrap, "wrap", false, "link the static archive, with the linker's --wrap")
	offer(command, "mpi", backendNames...)
	return command
}

func checkBackend(tree install.Tree, name string) error {
	if !slices.Contains(backendNames, strings.ToLower(name)) {
		return usageError("--mpi %q: expected one of %s; Intel MPI, MVAPICH and Cray MPICH are mpich",
			name, strings.Join(backendNames, ", "))
	}
	build, err := tree.Build()
	if err != nil {
		return err
	}
	var built []string
	for _, backend := range build.Backends {
		if strings.EqualFold(backend.Name, name) {
			return nil
		}
		built = append(built, backend.Name)
	}
	return fmt.Errorf("this build supports %s, but not %s; build commlens again with that library's compiler on the PATH",
		strings.Join(built, ", "), name)
}

// linkFlags leaves --no-as-needed on for the libraries that follow: the profiler
// defines every MPI function, so the linker could otherwise drop the MPI.
func linkFlags(tree install.Tree, wrap bool) ([]string, error) {
	if strings.ContainsAny(tree.Path(), " \t\n,:") {
		return nil, fmt.Errorf("commlens is installed in %q, "+
			"and a linker flag cannot carry a space, comma or colon; move the tree", tree.Path())
	}
	flags := []string{"-I" + tree.Path("include"), "-Wl,--no-as-needed"}
	if !wrap {
		_, err := tree.Library()
		return append(flags, "-L"+tree.Path("lib"), "-Wl,-rpath,"+tree.Path("lib"), "-lcommlens"), err
	}
	archive := tree.Path("lib", "libcommlens-wrap.a")
	options := tree.Path("share", "commlens", "wrap.flags")
	for _, path := range []string{archive, options} {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("the installation is not whole: %w", err)
		}
	}
	flags = append(flags, "-Wl,@"+options)
	// -u takes the archive in wherever it stands on the command line. Plugins and
	// a preloaded copy of the profiler look the hooks up by name.
	for _, hook := range []string{"commlens_hook_region_begin", "commlens_hook_region_end"} {
		flags = append(flags, "-Wl,-u,"+hook+",--export-dynamic-symbol="+hook)
	}
	return append(flags, archive, "-lpthread", "-ldl"), nil
}
