cmake_minimum_required(VERSION 3.18)
project(commlens C ASM)

set(COMMLENS_COMPILERS "" CACHE STRING
    "The mpicc and oshcc commands to build for; by default all that are on the PATH")
option(COMMLENS_WERROR "Treat compiler warnings as errors" ON)
find_program(GO go PATHS /usr/local/go/bin REQUIRED)

# Of two compilers with one ABI the first is used, so the PATH's order decides.
set(compilers ${COMMLENS_COMPILERS})
if(NOT compilers)
  string(REPLACE ":" ";" folders "$ENV{PATH}")
  foreach(folder IN LISTS folders)
    file(GLOB found "${folder}/mpicc" "${folder}/mpicc.*" "${folder}/mpicc_abi" "${folder}/oshcc")
    foreach(compiler IN LISTS found)
      get_filename_component(home "${compiler}" DIRECTORY)
      get_filename_component(home "${home}" REALPATH)
      get_filename_component(name "${compiler}" NAME)
      list(APPEND compilers "${home}/${name}")
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES compilers)
endif()
if(NOT compilers)
  message(FATAL_ERROR "No mpicc or oshcc is on the PATH. Load an MPI, or set COMMLENS_COMPILERS.")
endif()

set(source "${CMAKE_SOURCE_DIR}")
set(packaging "${source}/profiler/cmd/commlens/packaging")
set(generated "${CMAKE_BINARY_DIR}/generated")
set(lib "${CMAKE_BINARY_DIR}/lib")
set(share "${CMAKE_BINARY_DIR}/share/commlens")
file(MAKE_DIRECTORY "${generated}" "${lib}" "${share}" "${CMAKE_BINARY_DIR}/bin")

file(STRINGS profiler/config/config.go version REGEX "^const Version = ")
string(REGEX MATCH "[0-9][^\"]*" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profiler/config/config.go)

# Cgo uses the C layer's compiler. Go's cache knows a compiler by its name, so
# the usual one keeps the name under which `go test` has compiled SQLite too.
set(cgo_compiler "${CMAKE_C_COMPILER}")
find_program(GCC gcc)
get_filename_component(usual "${GCC}" REALPATH)
get_filename_component(chosen "${CMAKE_C_COMPILER}" REALPATH)
if(chosen STREQUAL usual AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(cgo_compiler gcc)
endif()

# Go for the machine that the jobs run on. The generator runs on this one.
set(target_go ${CMAKE_COMMAND} -E env CGO_ENABLED=1 "CC=${cgo_compiler}")
if(CMAKE_CROSSCOMPILING)
  string(REPLACE aarch64 arm64 architecture "${CMAKE_SYSTEM_PROCESSOR}")
  string(REPLACE x86_64 amd64 architecture "${architecture}")
  list(APPEND target_go "GOARCH=${architecture}")
endif()
list(APPEND target_go "${GO}")

# Go knows best what is out of date, so each of its steps always runs, and
# touches its output only when that changes.

# The wrappers.
set(generated_c "${generated}/tables.c" "${generated}/fortran.c")
set(generated_rest "${generated}/stubs.S" "${generated}/symbols.h" "${generated}/constants.h")
set(index 0)
foreach(compiler IN LISTS compilers)
  set(backend "${generated}/backend_${index}")
  list(APPEND generated_c "${backend}.c")
  list(APPEND generated_rest "${backend}.flags")
  set_source_files_properties("${backend}.c" PROPERTIES
      COMPILE_OPTIONS "@${backend}.flags;-Wno-deprecated-declarations;$<$<C_COMPILER_ID:GNU>:-fno-var-tracking>")
  math(EXPR index "${index} + 1")
endforeach()
add_custom_target(wrappers
  COMMAND ${CMAKE_COMMAND} -E env "CC=${CMAKE_C_COMPILER}"
          "${generated}/wrapgen" "${generated}" ${compilers}
  COMMAND ${CMAKE_COMMAND} -E copy_if_different
          "${generated}/build.json" "${generated}/wrap.flags" "${share}"
  BYPRODUCTS ${generated_c} ${generated_rest} VERBATIM)
add_custom_target(wrapgen
  COMMAND "${GO}" build -o "${generated}/wrapgen" ./c/wrapgen
  WORKING_DIRECTORY "${source}" VERBATIM)
add_dependencies(wrappers wrapgen)

# The Go runtime as one object that starts only when c/worker/golang.c says so, and
# that shows no symbol of its own or of zstd. The linker's -d defines common symbols,
# which GCC made before version 10, and which objcopy cannot hide.
set(go_object "${generated}/go.o")
# Its requests for memory and threads go to c/worker/go_resources.c.
foreach(name mmap munmap malloc calloc free abort pthread_create pthread_getattr_np)
  list(APPEND redirections --redefine-sym ${name}=cl_go_${name})
endforeach()
# On AArch64 Go does not mark where its code begins, and GNU ld 2.40 then reads
# past the end of it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(mark_code --add-symbol "$x=.text:0,local")
endif()
add_custom_target(go_runtime
  COMMAND ${target_go} build -buildmode=c-archive -ldflags=-w -o "${generated}/shim.a" ./shim
  COMMAND "${CMAKE_LINKER}" -r -d --whole-archive "${generated}/shim.a" -o "${go_object}.new"
  COMMAND "${CMAKE_OBJCOPY}" --strip-debug --rename-section .init_array=cl_go_init
          --redefine-sym runtime.sigtable=cl_go_signals ${redirections} "${go_object}.new"
  COMMAND "${CMAKE_OBJCOPY}" -w -G "commlens[A-Z]*" "${go_object}.new"
  COMMAND "${CMAKE_OBJCOPY}" --globalize-symbol cl_go_signals ${mark_code} "${go_object}.new"
  COMMAND ${CMAKE_COMMAND} -E copy_if_different "${go_object}.new" "${go_object}"
  BYPRODUCTS "${go_object}" WORKING_DIRECTORY "${source}" VERBATIM)

# The C layer. It is always optimised: it relies on calls that end in a jump.
file(GLOB c_sources CONFIGURE_DEPENDS "${source}/c/*/*.c")
add_compile_definitions(_GNU_SOURCE)
include_directories("${source}/c" "${generated}")
add_library(layer OBJECT ${c_sources} ${generated_c})
add_dependencies(layer wrappers)
set_target_properties(layer PROPERTIES
    C_STANDARD 11 C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
target_compile_options(layer PRIVATE -O2 -foptimize-sibling-calls -g1 -fno-plt -Wall -Wextra
    $<$<BOOL:${COMMLENS_WERROR}>:-Werror>)
include(CheckCCompilerFlag)
check_c_compiler_flag(-fcf-protection=none HAS_CF_PROTECTION) # since GCC 8
if(HAS_CF_PROTECTION)
  target_compile_options(layer PRIVATE -fcf-protection=none)
endif()

add_library(preload SHARED "${generated}/stubs.S" $<TARGET_OBJECTS:layer> "${go_object}")
add_dependencies(preload go_runtime wrappers)
set_target_properties(preload PROPERTIES OUTPUT_NAME commlens LIBRARY_OUTPUT_DIRECTORY "${lib}"
    LINKER_LANGUAGE C LINK_DEPENDS "${source}/c/bind/exports.map")
target_link_libraries(preload PRIVATE pthread dl)
target_link_options(preload PRIVATE "LINKER:--version-script=${source}/c/bind/exports.map"
    "LINKER:-z,now,-z,nodelete,-z,defs,-z,noexecstack,--build-id,--gc-sections")

# The archive for --wrap: one object, in which only the stubs stay global.
add_library(wrap_stubs OBJECT "${generated}/stubs.S")
add_dependencies(wrap_stubs wrappers)
target_compile_definitions(wrap_stubs PRIVATE CL_WRAP)
add_custom_command(OUTPUT "${lib}/libcommlens-wrap.a"
  COMMAND "${CMAKE_LINKER}" -r -d $<TARGET_OBJECTS:wrap_stubs> $<TARGET_OBJECTS:layer> "${go_object}"
          -T "${source}/c/worker/own_code.ld" -o commlens.o
  COMMAND "${CMAKE_OBJCOPY}" --localize-hidden -w -L "commlens[A-Z]*" -L cl_go_signals commlens.o
  COMMAND "${CMAKE_AR}" rcs "${lib}/libcommlens-wrap.a" commlens.o
  DEPENDS preload wrap_stubs $<TARGET_OBJECTS:wrap_stubs> c/worker/own_code.ld
  WORKING_DIRECTORY "${generated}" COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(archive ALL DEPENDS "${lib}/libcommlens-wrap.a")

add_custom_target(tool ALL
  COMMAND ${target_go} build -ldflags=-bindnow -o "${CMAKE_BINARY_DIR}/bin/commlens" ./profiler/cmd/commlens
  WORKING_DIRECTORY "${source}" VERBATIM)

# The tool writes its own man pages and completions, if it can run here.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET tool POST_BUILD
    COMMAND "${CMAKE_BINARY_DIR}/bin/commlens" manual "${CMAKE_BINARY_DIR}/share" VERBATIM)
endif()

set(doc "${CMAKE_BINARY_DIR}/share/doc/commlens")
add_custom_target(documents ALL
  COMMAND ${CMAKE_COMMAND} -E copy_directory docs "${doc}/docs"
  COMMAND ${CMAKE_COMMAND} -E copy_directory examples "${doc}/examples"
  COMMAND ${CMAKE_COMMAND} -E copy README.md CHANGELOG.md LICENSE "${doc}"
  COMMAND sh "${packaging}/notices.sh" "${GO}" "${doc}/THIRD-PARTY-NOTICES"
  WORKING_DIRECTORY "${source}" VERBATIM)

# The build folder is laid out like an installation, and works as one.
foreach(header commlens.h commlens.f90)
  configure_file("include/${header}" "include/${header}" COPYONLY)
endforeach()
configure_file("${packaging}/commlens.pc" lib/pkgconfig/commlens.pc @ONLY)
configure_file("${packaging}/modulefile" "share/modulefiles/commlens/${version}" @ONLY)
configure_file("${packaging}/commlens-config.cmake" lib/cmake/commlens/commlens-config.cmake COPYONLY)
configure_file("${packaging}/slurm-hook" "${share}/slurm-hook" COPYONLY)
foreach(unit commlens-agent.service commlens-server.service)
  configure_file("${packaging}/${unit}" "lib/systemd/system/${unit}" COPYONLY)
endforeach()
install(PROGRAMS "${CMAKE_BINARY_DIR}/bin/commlens" DESTINATION bin)
install(DIRECTORY "${lib}" "${CMAKE_BINARY_DIR}/include" "${CMAKE_BINARY_DIR}/share"
        DESTINATION . USE_SOURCE_PERMISSIONS)
