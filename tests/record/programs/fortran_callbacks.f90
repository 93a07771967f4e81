! A Fortran callback that calls MPI, from inside another call and from finalize.
subroutine on_delete(comm, key, value, extra, ierror)
  use mpi
  implicit none
  integer :: comm, key, ierror
  integer(MPI_ADDRESS_KIND) :: value, extra
  call MPI_Barrier(MPI_COMM_WORLD, ierror)
end subroutine

program fortran_callbacks
  use mpi
  implicit none
  external :: on_delete
  integer :: key, ierror
  integer(MPI_ADDRESS_KIND), parameter :: nothing = 0
  call MPI_Init(ierror)
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, key, nothing, ierror)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, nothing, ierror)
  call MPI_Comm_delete_attr(MPI_COMM_SELF, key, ierror)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, nothing, ierror)
  call MPI_Finalize(ierror)
end program
