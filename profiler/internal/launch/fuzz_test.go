package launch

import (
	"slices"
	"strings"
	"testing"

	"commlens/profiler/internal/runtest"
)

// Whatever a launcher's options are, reading them loses none.
func FuzzLauncherOptions(f *testing.F) {
	f.Add("-x A=1 --mca mca_base_env_list A=1;B -genv A 1 -env A=1 : --export=NONE --export A=1,B app")
	f.Fuzz(func(t *testing.T, line string) {
		given, names := strings.Split(line, " "), []string{preloadVariable}
		for _, family := range []family{openMPI4, openMPI5, hydra, slurm} {
			options := slices.Clone(given)
			launcher{family: family}.assignments(options, func(_, value string) string { return value })
			runtest.Equal(t, "options", options, given)
		}
		left := given
		for _, option := range exportEach(slices.Clone(given), names) {
			if len(left) > 0 && option == left[0] {
				left = left[1:]
			}
		}
		runtest.Equal(t, "options lost", len(left), 0)
		once := extendSlurmList(line, names)
		runtest.Equal(t, "a list extended twice", extendSlurmList(once, names), once)
	})
}

func FuzzPreloadList(f *testing.F) {
	f.Add("libasan.so /old/libcommlens.so:libjemalloc.so")
	f.Fuzz(func(t *testing.T, list string) {
		const library = "/lib/libcommlens.so"
		once := addPreload(list, library)
		runtest.Equal(t, "the library is last", strings.HasSuffix(":"+once, ":"+library), true)
		runtest.Equal(t, "a library added twice", addPreload(once, library), once)
	})
}
