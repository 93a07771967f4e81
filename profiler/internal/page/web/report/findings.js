import { code, el, footnote, heading } from "../components/dom.js";
import { table } from "../components/table.js";
import { count, percent, ratio, seconds } from "../components/units.js";
import { source, whereColumn } from "./places.js";
import { run } from "./run.js";

/**
 * @param {string} label
 * @param {string} message Its commands are between backquotes.
 * @param {number} atStake
 */
function item(label, message, atStake = 0) {
  const stake = atStake > 0 && el("div", { class: "stake" },
    el("b", {}, `up to ${seconds(atStake)}`), footnote(`${percent(ratio(atStake, run.totals.elapsed_s))} of the run`));
  const text = message.split(/`([^`]+)`/).map((part, i) => (i % 2 ? code(part) : part));
  return el("li", { class: label === "note" ? "note" : "" }, el("div", {}, el("b", { class: "kind" }, label.replaceAll("_", " ")), el("p", {}, ...text)), stake);
}

export function findings() {
  const lists = [run.findings, run.memory.findings, run.notes];
  const hidden = lists.reduce((sum, list) => sum + list.total - list.rows.length, 0);
  const told = new Set(run.findings.rows.map((f) => f.message));
  const items = [
    ...run.findings.rows.map((f) => item(f.kind, f.message, f.at_stake_s)),
    ...run.memory.findings.rows.filter((message) => !told.has(message) && !run.notes.rows.includes(message)).map((message) => item("memory", message)),
  ];
  return [
    items.length === 0 && el("p", { class: "healthy" }, "Nothing stands out."),
    items.length + run.notes.total > 0 && el("ol", { class: "findings" }, ...items, ...run.notes.rows.map((note) => item("note", note))),
    hidden > 0 && footnote(`${count(hidden)} more are in the JSON report.`),
    ...(run.in_flight.total > 0 ? inFlight() : []),
  ];
}

function inFlight() {
  return [heading("Calls that had not returned"), table({
    noun: "calls", list: run.in_flight, kept: "first", detail: source,
    columns: [
      { title: "Rank", value: (f) => f.rank, format: String },
      { title: "Call", value: (f) => `${f.call} ${f.partner}` },
      { title: "For", value: (f) => f.since_s, format: seconds },
      whereColumn,
    ],
  })];
}
