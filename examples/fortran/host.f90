! A Fortran program that owns MPI. It hands a communicator to Go, and uses one that Go hands back.
! docs/joining.md says how to build it.
!
!   host [single|funneled|serialized|multiple]
program host
  use mpi
  use iso_c_binding, only: c_double, c_int
  implicit none

  interface
    integer(c_int) function go_sort_ranks(comm, load, sorted) bind(c, name="GoSortRanks")
      import :: c_double, c_int
      integer(c_int), value :: comm
      real(c_double), value :: load
      integer(c_int), intent(out) :: sorted
    end function
  end interface

  character(10), parameter :: names(4) = [character(10) :: "single", "funneled", "serialized", "multiple"]
  integer, parameter :: levels(4) = [MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE]
  character(10) :: name
  integer :: granted, rank, sorted, place, lightest, ierror

  call get_command_argument(1, name)
  call MPI_Init_thread(levels(max(findloc(names, name, 1), 1)), granted, ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)

  if (go_sort_ranks(MPI_COMM_WORLD, 1d0 / (rank + 1), sorted) /= 0) call MPI_Abort(MPI_COMM_WORLD, 1, ierror)
  call MPI_Comm_rank(sorted, place, ierror)
  lightest = rank
  call MPI_Bcast(lightest, 1, MPI_INTEGER, 0, sorted, ierror)
  print "(3(a, i0))", "rank ", rank, " has place ", place, " behind rank ", lightest

  call MPI_Finalize(ierror) ! Weft frees the communicator that it made
end program
