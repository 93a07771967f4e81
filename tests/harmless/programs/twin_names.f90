! Three barriers by their ordinary name, among calls by the profiling names.
program twin_names
  implicit none
  include 'mpif.h'
  integer :: error, i, mine, total
  call MPI_Init(error)
  mine = 1
  do i = 1, 3
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call PMPI_Barrier(MPI_COMM_WORLD, error)
    call PMPI_Allreduce(mine, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end do
  if (PMPI_Wtick() > 0) print '(i0)', total
  call MPI_Finalize(error)
end program
