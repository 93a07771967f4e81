! A step for loader.c: five reductions of one integer.
subroutine work() bind(c)
  use mpi
  integer :: i, given, total, error
  total = 1
  do i = 1, 5
    given = total
    call MPI_Allreduce(given, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end do
  print '(a, i0)', 'work ', total
end subroutine
