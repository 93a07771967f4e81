! The loops of fortran_calls.c.
#define TAG ibits(bits, 11, 10)
#define AT_EACH_SITE(x) case (0); x; case (1); x; case (2); x; case (3); x; case (4); x; case (5); x; case (6); x; case (7); x
module loops
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none
  character :: given(256) = ' ', obtained(256, 4)
  interface
    integer(c_int) function draw() bind(c, name='draw_for_fortran')
      import
    end function
    integer(c_int) function next_site(bits) bind(c, name='site_for_fortran')
      import
      integer(c_int), value :: bits
    end function
  end interface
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
    integer :: i, bits, error
    do i = 1, count
      bits = draw()
      select case (next_site(bits))
#define SEND call MPI_Send(given, 1 + ibits(bits, 3, 8), MPI_BYTE, MPI_PROC_NULL, TAG, MPI_COMM_WORLD, error)
      AT_EACH_SITE(SEND)
      end select
    end do
  end subroutine

  subroutine exchange_with_self(count) bind(c)
    integer(c_int), value :: count
    integer :: i, j, pairs, bits, error, requests(8)
    do i = 1, count
      pairs = 1 + iand(draw(), 3)
      do j = 1, pairs
        bits = draw()
        select case (next_site(bits))
#define IRECV call MPI_Irecv(obtained(:, j), 256, MPI_BYTE, 0, TAG, MPI_COMM_WORLD, requests(2 * j - 1), error)
#define ISEND call MPI_Isend(given, 1 + ibits(bits, 3, 8), MPI_BYTE, 0, TAG, MPI_COMM_WORLD, requests(2 * j), error)
        AT_EACH_SITE(IRECV; ISEND)
        end select
      end do
      call MPI_Waitall(2 * pairs, requests, MPI_STATUSES_IGNORE, error)
    end do
  end subroutine
end module
