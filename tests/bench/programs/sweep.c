/* The plain way to read an InfiniBand fabric: one libibmad call after another, for the
 * basic and the 64-bit counters of each cabled port. Prints the ports and the loop's seconds. */
#include <infiniband/ibnetdisc.h>
#include <infiniband/mad.h>
#include <stdio.h>
#include <time.h>

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

int main(void) {
  ibnd_config_t config = {0};
  ibnd_fabric_t *fabric = ibnd_discover_fabric(NULL, 0, NULL, &config);
  int classes[] = {IB_PERFORMANCE_CLASS};
  struct ibmad_port *source = mad_rpc_open_port(NULL, 0, classes, 1);
  if (!fabric || !source)
    return 1;
  int ports = 0;
  double start = now();
  for (ibnd_node_t *node = fabric->nodes; node; node = node->next)
    for (int number = 1; number <= node->numports; number++) {
      ibnd_port_t *port = node->ports[number];
      if (!port || !port->remoteport)
        continue;
      ib_portid_t id = {.lid = port->base_lid};
      uint8_t basic[IB_MAD_SIZE] = {0}, wide[IB_MAD_SIZE] = {0};
      ports += pma_query_via(basic, &id, number, 0, IB_GSI_PORT_COUNTERS, source) &&
               pma_query_via(wide, &id, number, 0, IB_GSI_PORT_COUNTERS_EXT, source);
    }
  printf("%d %f\n", ports, now() - start);
  mad_rpc_close_port(source);
  ibnd_destroy_fabric(fabric);
  return 0;
}
