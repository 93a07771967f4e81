-- Moments are milliseconds since 1970.

-- The network from one change of links or routes to the next.
CREATE TABLE epochs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  since INTEGER NOT NULL,
  links INTEGER NOT NULL,
  content BLOB NOT NULL
);

-- What all links or nodes counted in a span. Tier 0 is as it was measured.
CREATE TABLE frames (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  stream INTEGER NOT NULL,
  tier INTEGER NOT NULL,
  start INTEGER NOT NULL,
  stop INTEGER NOT NULL,
  bytes INTEGER NOT NULL
);
CREATE INDEX frames_in_order ON frames (stream, tier, stop, start);

-- The counts of 1,024 links or nodes. The id is 65,536 times the frame's, plus the block's number.
CREATE TABLE blocks (id INTEGER PRIMARY KEY, content BLOB NOT NULL);

-- The hosts that have an agent, and their places in the frames.
CREATE TABLE hosts (slot INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);

-- From state on, a job's columns sum up those of its ranks.
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT NOT NULL UNIQUE,
  run TEXT NOT NULL,
  scheduler_id TEXT NOT NULL,
  user TEXT NOT NULL,
  program TEXT NOT NULL,
  world_size INTEGER NOT NULL,
  snapshot_ms INTEGER NOT NULL,
  start INTEGER NOT NULL,
  state INTEGER NOT NULL DEFAULT 0,
  last INTEGER NOT NULL DEFAULT 0,
  settled INTEGER NOT NULL DEFAULT 0,
  ranks INTEGER NOT NULL DEFAULT 0,
  nodes INTEGER NOT NULL DEFAULT 0,
  partial INTEGER NOT NULL DEFAULT 0,
  p2p REAL NOT NULL DEFAULT 0,
  one_sided REAL NOT NULL DEFAULT 0,
  collective REAL NOT NULL DEFAULT 0,
  wall_s REAL NOT NULL DEFAULT 0,
  comm_s REAL NOT NULL DEFAULT 0
);
CREATE INDEX jobs_by_run ON jobs (run);
CREATE INDEX jobs_by_last ON jobs (last);

CREATE TABLE job_nodes (
  job INTEGER NOT NULL,
  node TEXT NOT NULL,
  PRIMARY KEY (job, node)
) WITHOUT ROWID;

-- start_ns and saved_ns are by the rank's own clock, and the other moments by the server's.
CREATE TABLE ranks (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  job INTEGER NOT NULL,
  rank INTEGER NOT NULL,
  node TEXT NOT NULL,
  pid INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  saved_ns INTEGER NOT NULL DEFAULT -1,
  start INTEGER NOT NULL,
  last INTEGER NOT NULL,
  state INTEGER NOT NULL DEFAULT 0,
  partial INTEGER NOT NULL DEFAULT 0,
  p2p REAL NOT NULL DEFAULT 0,
  one_sided REAL NOT NULL DEFAULT 0,
  collective REAL NOT NULL DEFAULT 0,
  wall_s REAL NOT NULL DEFAULT 0,
  comm_s REAL NOT NULL DEFAULT 0,
  UNIQUE (job, rank)
);

-- A rank's totals since its start. Rolling these up is leaving some out: a sample
-- is kept for as long as the frames of its tier.
CREATE TABLE samples (
  rank INTEGER NOT NULL,
  at INTEGER NOT NULL,
  tier INTEGER NOT NULL,
  after_gap INTEGER NOT NULL,
  totals BLOB NOT NULL,
  detail BLOB NOT NULL
);
CREATE UNIQUE INDEX samples_in_order ON samples (rank, at, tier);
CREATE INDEX samples_by_tier ON samples (tier, at);

-- stop is 0 while an alert is active, and link -1 if it is about a node.
CREATE TABLE alerts (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  metric TEXT NOT NULL,
  above REAL NOT NULL,
  for_ms INTEGER NOT NULL,
  link INTEGER NOT NULL,
  subject TEXT NOT NULL,
  start INTEGER NOT NULL,
  stop INTEGER NOT NULL,
  peak REAL NOT NULL
);
CREATE INDEX alerts_by_stop ON alerts (stop)
