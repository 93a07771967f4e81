import { code, el } from "../components/dom.js";
import { plural, seconds } from "../components/units.js";
import { run } from "./run.js";

/**
 * @param {string} name
 * @param {...import("../components/dom.js").Child} value
 */
const entry = (name, ...value) => (value[0] ? [el("dt", {}, name), el("dd", {}, ...value)] : []);

export function job() {
  const { programs, libraries, user, id, settings, profiler } = run.job;
  return [
    el(
      "dl",
      { class: "entries" },
      ...programs.flatMap((p) =>
        entry("Command", code(p.command.join(" ") || p.name), ` on ${plural(p.ranks, "rank")}`),
      ),
      ...libraries.flatMap((library) => entry("Library", library)),
      ...entry("User", user),
      ...entry("Job id", id),
      ...Object.entries(settings)
        .filter(([name]) => name !== "COMMLENS_LAUNCH")
        .flatMap(([name, value]) => entry("Setting", code(`${name}=${value}`))),
      ...entry(
        "Finalize",
        run.totals.max_finalize_s > 0 && `${seconds(run.totals.max_finalize_s)} on the slowest rank`,
      ),
      ...entry(
        "Profiler",
        `commlens ${profiler}, at an estimated cost of ${seconds(run.totals.cost_s / run.ranks_read)} per rank`,
      ),
    ),
  ];
}
