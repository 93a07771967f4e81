module solver
  interface
    subroutine mark() bind(c)
    end subroutine
  end interface
contains
  subroutine step()
    call mark() ! in step
  end subroutine
end module

program heat
  use solver
  call step()
  call mark() ! in heat
end program
