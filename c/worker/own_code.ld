/* The archive for --wrap becomes a part of the program. Its code stays in one piece there,
 * between local copies of the two symbols that bound the shared library's. */
SECTIONS {
  .text 0 : {
    HIDDEN(__ehdr_start = .);
    *(.text .text.*)
    HIDDEN(_fini = .);
  }
}
