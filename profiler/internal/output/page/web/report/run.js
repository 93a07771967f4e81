import { code, footnote, vacancy } from "../components/dom.js";

/** @type {RunData} */
export const run = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** Stands in for a section that needs a trace. */
export function needsTrace() {
  if (run.trace_error) return vacancy(`${run.trace_error}.`);
  return vacancy(
    "This needs a trace. Record with ",
    code("commlens run --trace"),
    ", or set ",
    code("COMMLENS_TRACE=1"),
    " for the ranks.",
  );
}

/** Stands in for a section that --region has emptied. */
export const needsWholeRun = () =>
  vacancy("Profiles do not keep this by region. Make the page without ", code("--region"), ".");

/**
 * Says so if a section ignores what the page was narrowed to.
 * @param {boolean} allRanks It ignores --ranks too.
 */
export function unnarrowed(allRanks) {
  const ignored = [run.selected_region && "--region", allRanks && run.selected_ranks && "--ranks"].filter(Boolean);
  return ignored.length > 0 && footnote(`This section is not narrowed by ${ignored.join(" or ")}.`);
}
