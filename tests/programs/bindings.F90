! One program for mpif.h, use mpi (-DUSE_MPI) and use mpi_f08 (-DUSE_F08), on 4
! ranks. With mpi_f08, no call passes ierror.
#ifdef USE_F08
#define HANDLE(kind) type(kind)
#define IERROR
#define ONLY_IERROR
#else
#define HANDLE(kind) integer
#define IERROR , ierror
#define ONLY_IERROR ierror
#endif

module cases
#if defined(USE_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  use commlens
  implicit none
#if !defined(USE_F08) && !defined(USE_MPI)
  include 'mpif.h'
#endif
  integer :: rank, left, right, ierror
contains
  subroutine join_world
    call MPI_Init(ONLY_IERROR)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank IERROR)
    left = mod(rank + 3, 4)
    right = mod(rank + 1, 4)
  end subroutine

  subroutine collectives
    integer :: i, total, out(4), in(4)
    integer, parameter :: ones(4) = 1, places(4) = [0, 1, 2, 3]
    HANDLE(MPI_Datatype) :: types(4)
    character(len=20) :: padded = 'inner'
    out = rank
    types = MPI_INTEGER
    call commlens_region_begin("outer")
    do i = 1, 3
      call commlens_region_begin(padded)
      call MPI_Barrier(MPI_COMM_WORLD IERROR)
      call commlens_region_end("inner")
    end do
    call commlens_region_end("outer")
    do i = 1, 5
      total = rank + 1
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD IERROR)
      if (total /= 10) error stop 'in-place sum'
    end do
    do i = 1, 10
      call MPI_Alltoall(out, 1, MPI_INTEGER, in, 1, MPI_INTEGER, MPI_COMM_WORLD IERROR)
    end do
    call MPI_Gatherv(out, 1, MPI_INTEGER, in, ones, places, MPI_INTEGER, 0, MPI_COMM_WORLD IERROR)
    call MPI_Alltoallw(out, ones, 4 * places, types, in, ones, 4 * places, types, MPI_COMM_WORLD IERROR)
    if (any(in /= places)) error stop 'alltoallw'
  end subroutine

  subroutine messages
    integer, asynchronous :: out(10), in(10)
    HANDLE(MPI_Request) :: requests(2)
    out = rank
    in = -1
    ! For a section, a binding may make a datatype of its own.
    call MPI_Sendrecv(out(1:6:2), 3, MPI_INTEGER, right, 0, in, 10, MPI_INTEGER, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE IERROR)
    if (in(3) /= left .or. in(4) /= -1) error stop 'sendrecv'
    call MPI_Irecv(in, 10, MPI_INTEGER, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, requests(1) IERROR)
    call MPI_Isend(out, 5, MPI_INTEGER, right, 1, MPI_COMM_WORLD, requests(2) IERROR)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE IERROR)
  end subroutine

  subroutine from_bottom
    integer, volatile :: values(2)
    integer(MPI_ADDRESS_KIND) :: address(1)
    HANDLE(MPI_Datatype) :: absolute
    values = rank + 7
    call MPI_Get_address(values, address(1) IERROR)
    call MPI_Type_create_hindexed(1, [2], address, MPI_INTEGER, absolute IERROR)
    call MPI_Type_commit(absolute IERROR)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, MPI_COMM_WORLD IERROR)
    if (any(values /= 7)) error stop 'MPI_BOTTOM'
    call MPI_Type_free(absolute IERROR)
  end subroutine

  subroutine by_parity
    HANDLE(MPI_Comm) :: half
    ! For a scalar here, gfortran's line table gives the call the wrong line.
    integer :: members(1)
    call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), rank, half IERROR)
    call MPI_Comm_size(half, members(1) IERROR)
    if (members(1) /= 2) error stop 'split'
    call MPI_Comm_free(half IERROR)
  end subroutine

  subroutine padded_file
    character(len=40) :: name = 'padded.dat'
    HANDLE(MPI_File) :: file
    integer(MPI_OFFSET_KIND) :: place
    place = 4 * rank
    call MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file IERROR)
    call MPI_File_write_at_all(file, place, [rank], 1, MPI_INTEGER, MPI_STATUS_IGNORE IERROR)
    call MPI_File_close(file IERROR)
  end subroutine

  subroutine leave_world
    call MPI_Finalize(ONLY_IERROR)
  end subroutine
end module

program bindings
  use cases
  call join_world
  call collectives
  call messages
  call from_bottom
  call by_parity
  call padded_file
  call leave_world
end program
