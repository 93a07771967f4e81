int main(void) {
  int size = join();
  if (size != RANKS) {
    if (rank == 0)
      fprintf(stderr, "skeleton: it needs %d ranks, and was started with %d\n", RANKS, size);
    leave();
    return 1;
  }
  /* open */
  agree();
  replay();
  agree();
  if (rank == 0)
    printf("predicted_s %.6f\n", predicted);
  /* close */
  leave();
  return 0;
}
