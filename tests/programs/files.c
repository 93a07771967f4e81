/* MPI-IO on 2 ranks. */
#include "world.h"

static MPI_File file;
static const char *file_name;

static void open_file(const char *name) {
  file_name = name;
  CALL(MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  fprintf(expected, "1 file %s opens\n", name);
}

static void expect_access(const char *direction, int bytes) {
  fprintf(expected, "1 file %s %s messages\n%d file %s %s bytes\n", file_name, direction, bytes,
          file_name, direction);
}

#define WRITES(bytes, ...) (expect_access("written", bytes), MOVES(bytes, 0, __VA_ARGS__))
#define READS(bytes, ...) (expect_access("read", bytes), MOVES(0, bytes, __VA_ARGS__))

/* Every form of one verb, each with a size of its own. */
#define EVERY_FORM(verb, ACCESSES, buffer)                                                         \
  MPI_File_seek(file, place, MPI_SEEK_SET);                                                        \
  MPI_File_seek_shared(file, 4096, MPI_SEEK_SET);                                                  \
  CASE(#verb) {                                                                                    \
    ACCESSES(4, COUNTED(MPI_File_##verb)(file, buffer, 1, MPI_INT, ignore));                       \
    ACCESSES(8, COUNTED(MPI_File_##verb##_all)(file, buffer, 2, MPI_INT, ignore));                 \
    ACCESSES(1000, COUNTED(MPI_File_##verb##_at)(file, place, buffer, 1000, MPI_BYTE, ignore));    \
    ACCESSES(36, COUNTED(MPI_File_##verb##_at_all)(file, place, buffer, 3, sparse, ignore));       \
    ACCESSES(16, COUNTED(MPI_File_##verb##_ordered)(file, buffer, 4, MPI_INT, ignore));            \
    ACCESSES(20, COUNTED(MPI_File_##verb##_shared)(file, buffer, 5, MPI_INT, ignore));             \
  }                                                                                                \
  CASE("nonblocking " #verb) {                                                                     \
    ACCESSES(24, COUNTED(MPI_File_i##verb)(file, buffer, 6, MPI_INT, &request));                   \
    finish(&request);                                                                              \
    ACCESSES(28, COUNTED(MPI_File_i##verb##_all)(file, buffer, 7, MPI_INT, &request));             \
    finish(&request);                                                                              \
    ACCESSES(32, COUNTED(MPI_File_i##verb##_at)(file, place, buffer, 8, MPI_INT, &request));       \
    finish(&request);                                                                              \
    ACCESSES(40, COUNTED(MPI_File_i##verb##_at_all)(file, place, buffer, 10, MPI_INT, &request));  \
    finish(&request);                                                                              \
    ACCESSES(44, COUNTED(MPI_File_i##verb##_shared)(file, buffer, 11, MPI_INT, &request));         \
    finish(&request);                                                                              \
  }                                                                                                \
  CASE("split " #verb) {                                                                           \
    ACCESSES(48, COUNTED(MPI_File_##verb##_all_begin)(file, buffer, 12, MPI_INT));                 \
    CALL(MPI_File_##verb##_all_end(file, buffer, ignore));                                         \
    ACCESSES(52, COUNTED(MPI_File_##verb##_at_all_begin)(file, place, buffer, 13, MPI_INT));       \
    CALL(MPI_File_##verb##_at_all_end(file, buffer, ignore));                                      \
    ACCESSES(56, COUNTED(MPI_File_##verb##_ordered_begin)(file, buffer, 14, MPI_INT));             \
    CALL(MPI_File_##verb##_ordered_end(file, buffer, ignore));                                     \
  }                                                                                                \
  MPI_File_sync(file);                                                                             \
  MPI_Barrier(WORLD)

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  join_world();
  MPI_Status *ignore = MPI_STATUS_IGNORE;
  MPI_Datatype sparse = sparse_type();
  MPI_Request request;
  MPI_Offset place = 2048 * rank;

  CASE("none of the library's own calls") {
    open_file("short.dat");
    WRITES(40, COUNTED(MPI_File_write_at_all)(file, 40 * rank, out, 10, MPI_INT, ignore));
    CALL(MPI_File_close(&file));
  }
  MPI_Barrier(WORLD);
  CASE("reads at the end of a file") {
    open_file("short.dat");
    READS(20, COUNTED(MPI_File_read_at)(file, 60, in, 100, MPI_INT, ignore));
    REQUIRE(in[4] == 2);
    READS(12, COUNTED(MPI_File_iread_at)(file, 68, in, 3, MPI_INT, &request));
    finish(&request);
    CALL(MPI_File_seek(file, 72, MPI_SEEK_SET));
    READS(8, COUNTED(MPI_File_read)(file, in, 100, MPI_INT, ignore));
    READS(0, COUNTED(MPI_File_read_at)(file, 80, in, 100, MPI_INT, ignore));
    CALL(MPI_File_close(&file));
  }
  CASE("a file that does not exist") {
    REQUIRE(CALL(MPI_File_open(WORLD, "absent.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &file)));
    expect("MPI_File_open", "errors", 1);
  }
  CASE("a second file") { open_file("long.dat"); }
  EVERY_FORM(write, WRITES, out);
  EVERY_FORM(read, READS, in);
  MPI_File_close(&file);
  MPI_Type_free(&sparse);
  return MPI_Finalize();
}
