#!/bin/sh
# Makes PREFIX look like an installation of Debian's Open MPI and MPICH for
# AArch64: its compilers cross-compile, and its launchers, which are this
# machine's own, start each AArch64 program under qemu. It installs no package.
#
#   aarch64.sh PREFIX
set -eu

prefix=$1 root=$1/root libraries=$1/root/usr/lib/aarch64-linux-gnu
for tool in apt-get aarch64-linux-gnu-gcc qemu-aarch64 mpirun.openmpi mpirun.mpich; do
  command -v $tool >/dev/null || {
    echo "aarch64: $tool is missing; install Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross, qemu-user, openmpi-bin and mpich" >&2
    exit 1
  }
done

# An apt with its own state, for which nothing is installed yet.
arm_apt() {
  apt-get -qq -y -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" \
    -o Dir::State="$prefix/apt" -o Dir::State::status="$prefix/apt/status" -o Dir::Cache="$prefix/apt" "$@"
}

if [ ! -e "$prefix/unpacked" ]; then
  mkdir -p "$prefix/apt/lists/partial" "$prefix/apt/archives/partial" "$root"
  : >"$prefix/apt/status"
  arm_apt update
  arm_apt --no-install-recommends --download-only install libmpich12 libopenmpi3
  (cd "$prefix/apt/archives" && arm_apt download libmpich-dev libopenmpi-dev)
  for package in "$prefix"/apt/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
  rm -r "$prefix/apt"
  touch "$prefix/unpacked"
fi

mkdir -p "$prefix/bin"

# compiler NAME HEADERS LIBRARIES
compiler() {
  cat >"$prefix/bin/$1" <<END
#!/bin/sh
exec aarch64-linux-gnu-gcc -I"$2" "\$@" -L"$libraries" -L"$libraries/openmpi/lib" -Wl,--allow-shlib-undefined $3
END
  chmod +x "$prefix/bin/$1"
}

# LD_PRELOAD is meant for the emulated program, not for qemu.
launcher() {
  cat >"$prefix/bin/$1" <<END
#!/bin/sh
# qemu has no process_vm_readv.
export QEMU_LD_PREFIX="$root" OMPI_MCA_btl_vader_single_copy_mechanism=emulated
lead=
for word; do
  shift
  case \$word in
  LD_PRELOAD=*) word=QEMU_SET_ENV=\$word ;;
  LD_PRELOAD) word=QEMU_SET_ENV lead=LD_PRELOAD= ;;
  *)
    [ -z "\$lead" ] && [ -f "\$word" ] && [ "\$(od -An -j18 -N2 -tx1 "\$word" 2>/dev/null)" = " b7 00" ] && set -- "\$@" qemu-aarch64
    word=\$lead\$word lead=
    ;;
  esac
  set -- "\$@" "\$word"
done
exec "$(command -v "$1")" "\$@"
END
  chmod +x "$prefix/bin/$1"
}

compiler mpicc.openmpi "$libraries/openmpi/include" -lmpi
compiler oshcc "$libraries/openmpi/include" "-loshmem -lmpi"
compiler mpicc.mpich "$root/usr/include/aarch64-linux-gnu/mpich" -lmpich
for name in mpirun.openmpi oshrun mpirun.mpich; do launcher $name; done
