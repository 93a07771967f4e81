/* Lets a test program state, beside each call, what the profile must show.
 *
 * Each rank writes lines of "number key" to the file expected-RANK, and
 * The harness compares their sums with that rank's profile. Inside a CASE,
 * communication that nothing expects is a failure too. */
#ifndef EXPECT_H
#define EXPECT_H

#include <commlens.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *expected;
static __thread char current_case[200];

#define REQUIRE(condition)                                                                         \
  ((condition)                                                                                     \
       ? (void)0                                                                                   \
       : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), exit(99)))

static inline void open_expectations(int rank) {
  char name[32];
  snprintf(name, sizeof name, "expected-%d", rank);
  REQUIRE(expected = fopen(name, "w"));
}

static inline int begin_case(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(current_case, sizeof current_case, format, arguments);
  va_end(arguments);
  commlens_region_begin(current_case);
  return 1;
}

static inline int end_case(void) {
  commlens_region_end(current_case);
  return 0;
}

/* Runs the block that follows in a region, named as by printf. */
#define CASE(...) for (int in_case = begin_case(__VA_ARGS__); in_case; in_case = end_case())

/* Adds to one figure of a function in this case. The call is its name, or the
 * text of a call to it. */
static inline void expect(const char *call, const char *figure, long long number) {
  int length = (int)strcspn(call, "( ");
  if (strncmp(call + length - 2, "_c", 2) == 0)
    length -= 2;
  fprintf(expected, "%lld %s: %.*s %s\n", number, current_case, length, call, figure);
}

static inline void expect_call(const char *call, long long sent, long long received) {
  expect(call, "count", 1);
  expect(call, "bytes_sent", sent);
  expect(call, "bytes_received", received);
}

/* Makes a call that is credited with these bytes, and gives its result. */
#define MOVES(sent, received, ...) MOVES_EXPANDED(sent, received, __VA_ARGS__)
#define MOVES_EXPANDED(sent, received, ...) (expect_call(#__VA_ARGS__, sent, received), __VA_ARGS__)

/* Makes a call that is credited with no bytes. */
#define CALL(...) MOVES(0, 0, __VA_ARGS__)

/* Expects one message with a world rank: sent, received, put or got. */
static inline void expect_message(const char *direction, int peer, long long bytes) {
  fprintf(expected, "1 peer %d %s messages\n%lld peer %d %s bytes\n", peer, direction, bytes, peer,
          direction);
}

#endif
