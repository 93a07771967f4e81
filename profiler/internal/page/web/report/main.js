import { showPage } from "../components/shell.js";
import { calls, sites } from "./calls.js";
import { communicators } from "./communicators.js";
import { criticalPath } from "./critical_path.js";
import { efficiency } from "./efficiency.js";
import { files } from "./files.js";
import { findings } from "./findings.js";
import { header, title } from "./header.js";
import { job } from "./job.js";
import { matrix } from "./matrix.js";
import { memory } from "./memory.js";
import { overTime } from "./over_time.js";
import { phases } from "./phases.js";
import { ranks } from "./ranks.js";
import { regions } from "./regions.js";
import { sizes } from "./sizes.js";
import { timeline } from "./timeline.js";
import { waits } from "./waits.js";

showPage(title, header(), [
  { id: "findings", title: "Findings", content: findings() },
  { id: "efficiency", title: "Efficiency", content: efficiency() },
  { id: "ranks", title: "Time per rank", content: ranks() },
  { id: "calls", title: "Calls", content: calls() },
  { id: "sites", title: "Sites", content: sites() },
  { id: "sizes", title: "Message sizes", content: sizes() },
  { id: "matrix", title: "Matrix", content: matrix() },
  { id: "over-time", title: "Over time", content: overTime() },
  { id: "timeline", title: "Timeline", content: timeline() },
  { id: "waits", title: "Wait states", content: waits() },
  { id: "critical-path", title: "Critical path", content: criticalPath() },
  { id: "phases", title: "Phases", content: phases() },
  { id: "memory", title: "Memory", content: memory() },
  { id: "regions", title: "Regions", content: regions() },
  { id: "communicators", title: "Communicators", content: communicators() },
  { id: "files", title: "Files", content: files() },
  { id: "job", title: "Job", content: job() },
]);
