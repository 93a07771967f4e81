// Other jobs, and a monitor of the links, for a program that runs in SimGrid and is linked with
// --wrap=MPI_Barrier. They start as rank 0 leaves the program's one barrier.
//
//   OTHER_STREAMS   a file of lines FROM TO MEAN_BYTES MEAN_PAUSE_S SEED
//   OTHER_COUNTERS  if set, the program waits for OTHER_WINDOW seconds, and this file gets a line
//                   LINK BYTES WAIT_S for each link
#include <mpi.h>
#include <simgrid/s4u.hpp>

#include <cmath>
#include <fstream>
#include <map>
#include <random>

namespace sg = simgrid::s4u;

namespace {

// Stream is one sender of another job: bursts and pauses of random lengths.
struct Stream {
  sg::Host *from, *to;
  double bytes, pause;
  unsigned seed;
  bool sending;
  std::vector<sg::Link *> route;
};

std::vector<Stream> streams;

void send_for_ever(Stream *stream) {
  std::mt19937 random(stream->seed);
  auto around = [&](double mean) { return -mean * std::log((random() + 1.0) / 4294967297.0); };
  for (;;) {
    sg::this_actor::sleep_for(around(stream->pause));
    stream->sending = true;
    sg::Comm::sendto(stream->from, stream->to, 1 + around(stream->bytes));
    stream->sending = false;
  }
}

// A port waits, as InfiniBand counts it, while it has data and may not send: here, for the time
// that it is idle while a full link further on holds up one of its streams.
void monitor(double window, const char *path) {
  const int samples = 400;
  std::map<sg::Link *, double> bytes, wait;
  std::vector<sg::Link *> links = sg::Engine::get_instance()->get_all_links();
  auto used = [](sg::Link *link) { return link->get_usage() / link->get_bandwidth(); };
  for (int sample = 0; sample < samples; sample++) {
    sg::this_actor::sleep_for(window / samples);
    std::set<sg::Link *> held;
    for (Stream &stream : streams) {
      const std::vector<sg::Link *> &route = stream.route;
      bool blocked = false;
      for (auto link = route.rbegin(); stream.sending && link != route.rend(); ++link) {
        if (blocked)
          held.insert(*link);
        blocked = blocked || used(*link) > 0.999;
      }
    }
    for (sg::Link *link : links)
      bytes[link] += link->get_usage() * window / samples;
    for (sg::Link *link : held)
      wait[link] += std::max(1 - used(link), 0.0) * window / samples;
  }
  std::ofstream out(path);
  for (sg::Link *link : links)
    out << link->get_name() << ' ' << bytes[link] << ' ' << wait[link] << '\n';
}

} // namespace

extern "C" int __wrap_MPI_Barrier(MPI_Comm comm) {
  int rank, status = PMPI_Barrier(comm);
  PMPI_Comm_rank(comm, &rank);
  if (rank != 0 || !getenv("OTHER_STREAMS"))
    return status;
  std::ifstream in(getenv("OTHER_STREAMS"));
  std::string from, to;
  for (Stream s = {}; in >> from >> to >> s.bytes >> s.pause >> s.seed; streams.push_back(s)) {
    s.from = sg::Host::by_name(from);
    s.to = sg::Host::by_name(to);
  }
  for (Stream &stream : streams) {
    stream.from->route_to(stream.to, stream.route, nullptr);
    sg::Actor::create("other", stream.from, send_for_ever, &stream)->daemonize();
  }
  if (getenv("OTHER_COUNTERS"))
    monitor(atof(getenv("OTHER_WINDOW")), getenv("OTHER_COUNTERS"));
  return status;
}
