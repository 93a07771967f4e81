package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"commlens/profiler/config"
	"commlens/profiler/internal/launch/install"
	"commlens/profiler/internal/runtest"
)

// fixtures makes an installation that supports MPICH alone, and programs that
// need libraries with the names of real MPIs.
const fixtures = `
mkdir -p bin lib share/commlens mpi
echo '{"version": "'$VERSION'", "backends": [{"name": "mpich"}]}' > share/commlens/build.json
echo 'int main(void) { return 0; }' > main.c
gcc -fPIC -c main.c
link() { gcc -Wl,--no-as-needed -Wl,-rpath-link,mpi main.o "$@"; }
link -shared -o lib/libcommlens.so
for name in libmpi.so.40 libmpi.so.12 libmpi_cray.so.12 libmpi.so.20; do
	link -shared -Wl,-soname,$name -o mpi/$name
	link -o needs-$name mpi/$name -Wl,-rpath,'$ORIGIN/mpi'
done
link -shared -Wl,-soname,libsolver.so -o mpi/libsolver.so mpi/libmpi.so.12 -Wl,-rpath,'$ORIGIN'
link -o indirect mpi/libsolver.so -Wl,-rpath,'$ORIGIN/mpi'
link -o lost mpi/libsolver.so
link -o serial
link -o static -static -nostdlib -e main
link -o static-wrapped -static -nostdlib -e main -Wl,--defsym,__wrap_MPI_Init=main
link -o embedded -Wl,--defsym,PMPI_Init=main
cp serial setuid; chmod u+s setuid
cp serial foreign; printf '\026' | dd of=foreign bs=1 seek=18 conv=notrunc
printf '#!/usr/bin/env python3\n' > script
`

func TestExamine(t *testing.T) {
	dir := t.TempDir()
	setUp := exec.Command("sh", "-ec", fixtures)
	setUp.Dir, setUp.Env = dir, append(os.Environ(), "VERSION="+config.Version)
	if text, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	t.Chdir(dir)
	for _, c := range []struct {
		program, environ string
		ok               bool
		words            string
	}{
		{"needs-libmpi.so.12", "", true, "supported by the mpich backend"},
		{"needs-libmpi_cray.so.12", "", true, "supported by the mpich backend"},
		{"needs-libmpi.so.40", "", false, "no openmpi backend"},
		{"needs-libmpi.so.20", "", false, "unknown ABI"},
		{"indirect", "", true, "libmpi.so.12 through libsolver.so"},
		{"lost", "", true, "libsolver.so, which cannot be found"},
		{"lost", "LD_LIBRARY_PATH=mpi", true, "libmpi.so.12 through libsolver.so"},
		{"serial", "", true, "needs no MPI"},
		{"static", "", false, "statically linked"},
		{"static-wrapped", "", false, "with the MPI as a shared library"},
		{"embedded", "", false, "its own copy of MPI"},
		{"setuid", "", false, "setuid"},
		{"foreign", "", false, "EM_S390"},
		{"script", "", true, "script for /usr/bin/env python3"},
		{"main.c", "", false, "neither an ELF program"},
		{"main.o", "", false, "not a linked program"},
		{"absent", "", false, "neither a file nor a command"},
		{"serial", "COMMLENS_DEPHT=2", true, "the nearest is COMMLENS_DEPTH"},
		{"serial", "COMMLENS_DISABLE=yes", false, "COMMLENS_DISABLE is on"},
		{"serial", "COMMLENS_DIR=new/runs", true, "will be made"},
		{"serial", "COMMLENS_DIR=main.c/runs", false, "not a directory"},
	} {
		d := Examine(install.Tree{Tool: filepath.Join(dir, "bin", "commlens")}, strings.Fields(c.environ), []string{c.program})
		runtest.Equal(t, c.program+" "+c.environ, d.OK, c.ok)
		runtest.Contains(t, fmt.Sprint(d.Checks), c.words)
	}
	d := Examine(install.Tree{Tool: "/nowhere/bin/commlens"}, nil, nil)
	d.addressSpace("ulimit -v", 700<<20)
	runtest.Contains(t, fmt.Sprint(d.Checks), "library problem the library is missing", "problem ulimit -v is 700 MiB")
}
