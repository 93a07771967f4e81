// MPI from templates and methods, in regions that exceptions unwind.
#define OMPI_SKIP_MPICXX
#include <commlens.h>
#include <mpi.h>
#include <stdexcept>
#include <vector>

namespace physics {

template <typename T> class Field {
public:
  explicit Field(int size) : values_(size) {}

  void share() {
    commlens::region region("share");
    MPI_Bcast(values_.data(), values_.size() * sizeof(T), MPI_BYTE, 0, MPI_COMM_WORLD);
    throw std::runtime_error("unwinds the region");
  }

private:
  std::vector<T> values_;
};

} // namespace physics

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  try {
    physics::Field<double>(10).share();
  } catch (const std::runtime_error &) {
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
