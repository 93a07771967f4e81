import { el, footnote, heading, withCode } from "../components/dom.js";
import { table } from "../components/table.js";
import { bytes, count, seconds } from "../components/units.js";
import { source, whereColumn } from "./places.js";
import { run } from "./run.js";

/**
 * @param {string} label
 * @param {string} message Its commands are between backquotes.
 * @param {RunData["findings"]["rows"][0]} [at]
 */
function item(label, message, at) {
  const gain = at?.at_stake_s ? seconds(at.at_stake_s) : at?.at_stake_bytes ? bytes(at.at_stake_bytes) : "";
  const stake = gain && el("div", { class: "stake" }, footnote("saves at most"), el("b", {}, gain));
  const kind = el("b", { class: "kind" }, label.replaceAll("_", " ").replace(/\bio\b/, "I/O"));
  const lines = at?.file && el("details", {}, el("summary", {}, "Source"), source(at));
  return el(
    "li",
    { class: label === "note" ? "note" : "" },
    el("div", { class: "told" }, kind, el("p", {}, ...withCode(message)), lines),
    stake,
  );
}

export function findings() {
  const lists = [run.findings, run.memory.findings, run.notes];
  const hidden = lists.reduce((sum, list) => sum + list.total - list.rows.length, 0);
  const told = new Set(run.findings.rows.map((f) => f.message));
  const items = [
    ...run.findings.rows.map((f) => item(f.kind, f.message, f)),
    ...run.memory.findings.rows
      .filter((message) => !told.has(message) && !run.notes.rows.includes(message))
      .map((message) => item("memory", message)),
  ];
  return [
    items.length === 0 && el("p", { class: "healthy" }, "Nothing stands out."),
    items.length + run.notes.total > 0 &&
      el("ol", { class: "findings" }, ...items, ...run.notes.rows.map((note) => item("note", note))),
    hidden > 0 && footnote(`${count(hidden)} more are in the JSON report.`),
    ...(run.in_flight.total > 0 ? inFlight() : []),
  ];
}

function inFlight() {
  return [
    heading("Calls that had not returned"),
    table({
      noun: "calls",
      list: run.in_flight,
      kept: "first",
      detail: source,
      columns: [
        { title: "Rank", value: (f) => f.rank, format: String },
        { title: "Call", value: (f) => `${f.call} ${f.partner}` },
        { title: "For", value: (f) => f.since_s, format: seconds },
        whereColumn,
      ],
    }),
  ];
}
