#!/bin/sh
# Makes a prefix for `make test-mpi` from Intel MPI's runtime, which has neither a
# compiler wrapper nor a header. Any header of MPICH's ABI serves, given the macro
# by which the test programs know Intel's.
#
#   impi.sh PREFIX RUNTIME INCLUDE
set -eu

prefix=${1:?usage: impi.sh PREFIX RUNTIME INCLUDE} runtime=$2 include=$3
mkdir -p "$prefix/bin"
ln -sfn "$runtime/lib" "$prefix/lib"

cat >"$prefix/bin/mpirun" <<END
#!/bin/sh
export I_MPI_ROOT="$runtime" I_MPI_FABRICS=shm I_MPI_PIN=off
export I_MPI_HYDRA_BOOTSTRAP=fork I_MPI_HYDRA_IFACE=lo
export I_MPI_SPIN_COUNT=1 I_MPI_THREAD_YIELD=3 I_MPI_THREAD_SLEEP=50 # ranks may share a core
exec "$runtime/bin/mpiexec.hydra" "\$@"
END
cat >"$prefix/bin/mpicc" <<END
#!/bin/sh
exec gcc -DI_MPI_VERSION -I"$include" "\$@" -L"$runtime/lib" -lmpi
END
chmod +x "$prefix/bin/mpirun" "$prefix/bin/mpicc"
