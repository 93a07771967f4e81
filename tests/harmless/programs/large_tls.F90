! Has WORDS doubles in every thread, which the C library puts in each thread's stack.
module workspace
  real(8) :: private_words(WORDS)
  !$omp threadprivate(private_words)
end module

program large_tls
  use mpi
  use workspace
  implicit none
  integer :: error
  call MPI_Init(error)
  private_words = 2
  call MPI_Barrier(MPI_COMM_WORLD, error)
  print '(i0)', nint(sum(private_words))
  call MPI_Finalize(error)
end program
