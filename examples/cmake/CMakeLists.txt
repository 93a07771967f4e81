# Builds the halo example with the profiler linked in:
#
#   cmake -S examples/cmake -B halo-build -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build halo-build
cmake_minimum_required(VERSION 3.13)
project(halo C)

find_package(MPI REQUIRED)
find_package(commlens REQUIRED)

add_executable(halo ../halo.c)
target_compile_options(halo PRIVATE -g)
target_link_libraries(halo PRIVATE commlens::commlens MPI::MPI_C) # in this order
