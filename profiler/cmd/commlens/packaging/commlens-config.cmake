# commlens::commlens  profiles a target; list it ahead of the MPI.
# commlens::headers   gives it only the annotations of commlens.h.
# commlens_FORTRAN_SOURCE is the Fortran module, to compile with the target.
get_filename_component(_commlens_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(commlens_FORTRAN_SOURCE "${_commlens_prefix}/include/commlens.f90")

if(NOT TARGET commlens::commlens)
  add_library(commlens::headers INTERFACE IMPORTED)
  set_target_properties(commlens::headers PROPERTIES
      INTERFACE_INCLUDE_DIRECTORIES "${_commlens_prefix}/include")

  # The profiler defines every MPI function, so the linker could drop the MPI.
  add_library(commlens::commlens SHARED IMPORTED)
  set_target_properties(commlens::commlens PROPERTIES
      IMPORTED_LOCATION "${_commlens_prefix}/lib/libcommlens.so"
      INTERFACE_LINK_OPTIONS "LINKER:--no-as-needed"
      INTERFACE_LINK_LIBRARIES commlens::headers)
endif()
unset(_commlens_prefix)
