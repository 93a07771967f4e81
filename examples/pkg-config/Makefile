# Builds the halo example, in the working directory, with the profiler linked in:
#
#   PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make -f examples/pkg-config/Makefile

MPICC ?= mpicc
CFLAGS ?= -g -O2

halo: $(dir $(lastword $(MAKEFILE_LIST)))../halo.c
	$(MPICC) $(CFLAGS) -o $@ $< $$(pkg-config --cflags --libs commlens)
