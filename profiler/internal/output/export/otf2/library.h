/* The part of libotf2's ABI 10 (OTF2 3) that the tool uses. It is declared here and
 * loaded on demand, so that neither the build nor the other commands need OTF2. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;
typedef const char *text;
typedef int (*error_callback)(void *, text, u64, text, int, text, va_list);

/* clang-format off */
#define EVENT void *w, void *list, u64 time
#define FUNCTIONS(F) \
  F(void *, Error_RegisterCallback, (error_callback a, void *b), (a, b)) \
  F(text, Error_GetDescription, (int a), (a)) \
  F(void *, Archive_Open, (text a, text b, u8 c, u64 d, u64 e, u8 f, u8 g), (a, b, c, d, e, f, g)) \
  F(int, Archive_Close, (void *w), (w)) \
  F(int, Archive_SetFlushCallbacks, (void *w, const void *a, void *b), (w, a, b)) \
  F(int, Archive_SetMemoryCallbacks, (void *w, const void *a, void *b), (w, a, b)) \
  F(int, Archive_SetSerialCollectiveCallbacks, (void *w), (w)) \
  F(int, Archive_SetCreator, (void *w, text a), (w, a)) \
  F(int, Archive_SetDescription, (void *w, text a), (w, a)) \
  F(int, Archive_OpenEvtFiles, (void *w), (w)) \
  F(int, Archive_CloseEvtFiles, (void *w), (w)) \
  F(int, Archive_OpenDefFiles, (void *w), (w)) \
  F(int, Archive_CloseDefFiles, (void *w), (w)) \
  F(void *, Archive_GetEvtWriter, (void *w, u64 a), (w, a)) \
  F(int, Archive_CloseEvtWriter, (void *w, void *a), (w, a)) \
  F(void *, Archive_GetDefWriter, (void *w, u64 a), (w, a)) \
  F(int, Archive_CloseDefWriter, (void *w, void *a), (w, a)) \
  F(void *, Archive_GetGlobalDefWriter, (void *w), (w)) \
  F(void *, AttributeList_New, (void), ()) \
  F(int, AttributeList_Delete, (void *w), (w)) \
  F(int, AttributeList_AddUint64, (void *w, u32 a, u64 b), (w, a, b)) \
  F(int, AttributeList_AddSourceCodeLocationRef, (void *w, u32 a, u32 b), (w, a, b)) \
  F(int, EvtWriter_GetNumberOfEvents, (void *w, u64 *a), (w, a)) \
  F(int, EvtWriter_Enter, (EVENT, u32 a), (w, list, time, a)) \
  F(int, EvtWriter_Leave, (EVENT, u32 a), (w, list, time, a)) \
  F(int, EvtWriter_MpiSend, (EVENT, u32 a, u32 b, u32 c, u64 d), (w, list, time, a, b, c, d)) \
  F(int, EvtWriter_MpiRecv, (EVENT, u32 a, u32 b, u32 c, u64 d), (w, list, time, a, b, c, d)) \
  F(int, EvtWriter_MpiIsend, (EVENT, u32 a, u32 b, u32 c, u64 d, u64 e), (w, list, time, a, b, c, d, e)) \
  F(int, EvtWriter_MpiIrecv, (EVENT, u32 a, u32 b, u32 c, u64 d, u64 e), (w, list, time, a, b, c, d, e)) \
  F(int, EvtWriter_MpiIsendComplete, (EVENT, u64 a), (w, list, time, a)) \
  F(int, EvtWriter_MpiIrecvRequest, (EVENT, u64 a), (w, list, time, a)) \
  F(int, EvtWriter_MpiRequestCancelled, (EVENT, u64 a), (w, list, time, a)) \
  F(int, EvtWriter_MpiCollectiveBegin, (EVENT), (w, list, time)) \
  F(int, EvtWriter_MpiCollectiveEnd, (EVENT, u8 a, u32 b, u32 c, u64 d, u64 e), (w, list, time, a, b, c, d, e)) \
  F(int, EvtWriter_NonBlockingCollectiveRequest, (EVENT, u64 a), (w, list, time, a)) \
  F(int, EvtWriter_NonBlockingCollectiveComplete, (EVENT, u8 a, u32 b, u32 c, u64 d, u64 e, u64 f), (w, list, time, a, b, c, d, e, f)) \
  F(int, EvtWriter_RmaCollectiveBegin, (EVENT), (w, list, time)) \
  F(int, EvtWriter_RmaCollectiveEnd, (EVENT, u8 a, u32 b, u32 c, u32 d, u64 e, u64 f), (w, list, time, a, b, c, d, e, f)) \
  F(int, EvtWriter_RmaPut, (EVENT, u32 a, u32 b, u64 c, u64 d), (w, list, time, a, b, c, d)) \
  F(int, EvtWriter_RmaGet, (EVENT, u32 a, u32 b, u64 c, u64 d), (w, list, time, a, b, c, d)) \
  F(int, EvtWriter_RmaAtomic, (EVENT, u32 a, u32 b, u8 c, u64 d, u64 e, u64 f), (w, list, time, a, b, c, d, e, f)) \
  F(int, EvtWriter_RmaOpCompleteBlocking, (EVENT, u32 a, u64 b), (w, list, time, a, b)) \
  F(int, EvtWriter_RmaOpCompleteNonBlocking, (EVENT, u32 a, u64 b), (w, list, time, a, b)) \
  F(int, EvtWriter_Metric, (EVENT, u32 a, u8 b, const u8 *c, const u64 *d), (w, list, time, a, b, c, d)) \
  F(int, GlobalDefWriter_WriteClockProperties, (void *w, u64 a, u64 b, u64 c, u64 d), (w, a, b, c, d)) \
  F(int, GlobalDefWriter_WriteString, (void *w, u32 a, text b), (w, a, b)) \
  F(int, GlobalDefWriter_WriteParadigm, (void *w, u8 a, u32 b, u8 c), (w, a, b, c)) \
  F(int, GlobalDefWriter_WriteAttribute, (void *w, u32 a, u32 b, u32 c, u8 d), (w, a, b, c, d)) \
  F(int, GlobalDefWriter_WriteSystemTreeNode, (void *w, u32 a, u32 b, u32 c, u32 d), (w, a, b, c, d)) \
  F(int, GlobalDefWriter_WriteLocationGroup, (void *w, u32 a, u32 b, u8 c, u32 d, u32 e), (w, a, b, c, d, e)) \
  F(int, GlobalDefWriter_WriteLocation, (void *w, u64 a, u32 b, u8 c, u64 d, u32 e), (w, a, b, c, d, e)) \
  F(int, GlobalDefWriter_WriteRegion, (void *w, u32 a, u32 b, u32 c, u32 d, u8 e, u8 f, u32 g, u32 h, u32 i, u32 j), (w, a, b, c, d, e, f, g, h, i, j)) \
  F(int, GlobalDefWriter_WriteSourceCodeLocation, (void *w, u32 a, u32 b, u32 c), (w, a, b, c)) \
  F(int, GlobalDefWriter_WriteGroup, (void *w, u32 a, u32 b, u8 c, u8 d, u32 e, u32 f, const u64 *g), (w, a, b, c, d, e, f, g)) \
  F(int, GlobalDefWriter_WriteComm, (void *w, u32 a, u32 b, u32 c, u32 d, u32 e), (w, a, b, c, d, e)) \
  F(int, GlobalDefWriter_WriteInterComm, (void *w, u32 a, u32 b, u32 c, u32 d, u32 e, u32 f), (w, a, b, c, d, e, f)) \
  F(int, GlobalDefWriter_WriteRmaWin, (void *w, u32 a, u32 b, u32 c, u32 d), (w, a, b, c, d)) \
  F(int, GlobalDefWriter_WriteMetricMember, (void *w, u32 a, u32 b, u32 c, u8 d, u8 e, u8 f, u8 g, int64_t h, u32 i), (w, a, b, c, d, e, f, g, h, i)) \
  F(int, GlobalDefWriter_WriteMetricClass, (void *w, u32 a, u8 b, const u32 *c, u8 d, u8 e), (w, a, b, c, d, e))
/* clang-format on */

#define FORWARD(type, name, parameters, arguments)                                                 \
  static type(*loaded_##name) parameters;                                                          \
  static type name parameters { return loaded_##name arguments; }
FUNCTIONS(FORWARD)

/* The library tells of some failures, those of closing a file among them, only here. */
static char complaint[512];

static int note_error(void *data, text file, u64 line, text function, int code, text message,
                      va_list arguments) {
  (void)data, (void)file, (void)line, (void)function, (void)message, (void)arguments;
  if (code > 0 && !complaint[0])
    snprintf(complaint, sizeof complaint, "%s", Error_GetDescription(code));
  return code;
}

static text first_complaint(void) { return complaint[0] ? complaint : NULL; }

/* Returns what is wrong, or NULL. */
static text load(text soname) {
  void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return dlerror();
#define FIND(type, name, parameters, arguments)                                                    \
  if (!(*(void **)&loaded_##name = dlsym(library, "OTF2_" #name)))                                 \
    return "it lacks OTF2_" #name;
  FUNCTIONS(FIND)
  Error_RegisterCallback(note_error, NULL);
  return NULL;
}

static u8 always_flush(void *data, u8 file_type, u64 location, void *caller, bool final) {
  (void)data, (void)file_type, (void)location, (void)caller, (void) final;
  return 1;
}

/* Refusing a second chunk makes the library write out the first. */
static void *one_chunk(void *data, u8 file_type, u64 location, void **held, u64 size) {
  (void)data, (void)file_type, (void)location;
  return *held ? NULL : (*held = malloc(size));
}

static void free_chunk(void *data, u8 file_type, u64 location, void **held, bool final) {
  (void)data, (void)file_type, (void)location, (void) final;
  free(*held);
  *held = NULL;
}

static void *open_archive(text folder, text name, u64 event_chunk, u64 definition_chunk) {
  enum { WRITE = 0, POSIX = 1, UNCOMPRESSED = 1 };
  static const struct {
    __typeof__(&always_flush) before;
    void *after;
  } flush = {always_flush, NULL};
  static const struct {
    __typeof__(&one_chunk) allocate;
    __typeof__(&free_chunk) release;
  } memory = {one_chunk, free_chunk};
  complaint[0] = 0;
  void *archive =
      Archive_Open(folder, name, WRITE, event_chunk, definition_chunk, POSIX, UNCOMPRESSED);
  if (!archive || Archive_SetFlushCallbacks(archive, &flush, NULL) ||
      Archive_SetMemoryCallbacks(archive, &memory, NULL) ||
      Archive_SetSerialCollectiveCallbacks(archive) || Archive_OpenEvtFiles(archive) ||
      Archive_OpenDefFiles(archive))
    return NULL;
  return archive;
}
