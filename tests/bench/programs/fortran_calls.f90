! The loops of fortran_calls.c.
module loops
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none
  double precision :: given = 0, obtained
contains
  subroutine start() bind(c)
    integer :: error
    call MPI_Init(error)
  end subroutine

  subroutine finish() bind(c)
    integer :: error
    call MPI_Finalize(error)
  end subroutine

  subroutine send_to_nobody(count) bind(c)
    integer(c_int), value :: count
    integer :: i, error
    do i = 1, count
      call MPI_Send(given, 1, MPI_DOUBLE_PRECISION, MPI_PROC_NULL, 0, MPI_COMM_WORLD, error)
    end do
  end subroutine

  subroutine exchange_with_self(count) bind(c)
    integer(c_int), value :: count
    integer :: i, error, requests(2)
    do i = 1, count
      call MPI_Irecv(obtained, 1, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, requests(1), error)
      call MPI_Isend(given, 1, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, requests(2), error)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    end do
  end subroutine
end module
