! Annotations for the commlens profiler. Compile this file with the program.
!
! The program needs no library of the profiler's: without it, each call tests
! one pointer and returns. With glibc before 2.34, link with -ldl.
module commlens
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: commlens_region_begin, commlens_region_end

  abstract interface
    subroutine hook(name) bind(c)
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine hook
  end interface

  interface
    function dlsym(library, symbol) bind(c, name="dlsym")
      import :: c_char, c_funptr, c_ptr
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: symbol(*)
      type(c_funptr) :: dlsym
    end function dlsym
  end interface

  ! Threads that look a hook up at the same time store the same values.
  type :: lookup
    logical :: absent = .false.
    type(c_funptr) :: address = c_null_funptr
  end type lookup
  type(lookup), save :: begin_hook, end_hook

contains

  ! Opens a region on this thread, inside the one that is open. Trailing blanks
  ! are not part of the name.
  recursive subroutine commlens_region_begin(name)
    character(len=*), intent(in) :: name
    call annotate(begin_hook, "commlens_hook_region_begin" // c_null_char, name)
  end subroutine commlens_region_begin

  ! Closes this thread's open region of that name, and any left open inside it.
  recursive subroutine commlens_region_end(name)
    character(len=*), intent(in) :: name
    call annotate(end_hook, "commlens_hook_region_end" // c_null_char, name)
  end subroutine commlens_region_end

  recursive subroutine annotate(found, symbol, name)
    type(lookup), intent(inout) :: found
    character(len=*), intent(in) :: symbol, name
    procedure(hook), pointer :: call_hook
    character(kind=c_char, len=256) :: terminated
    integer :: length

    if (found%absent) return
    if (.not. c_associated(found%address)) found%address = dlsym(c_null_ptr, symbol)
    found%absent = .not. c_associated(found%address)
    if (found%absent) return
    length = min(len_trim(name), len(terminated) - 1)
    terminated(:length) = name(:length)
    terminated(length + 1:length + 1) = c_null_char
    call c_f_procpointer(found%address, call_hook)
    call call_hook(terminated)
  end subroutine annotate
end module commlens
