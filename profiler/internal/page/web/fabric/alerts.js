import { clock } from "../components/clock.js";
import { code, el, footnote, vacancy } from "../components/dom.js";
import { percent, roughly } from "../components/units.js";
import { between, isUsual } from "./address.js";
import { ask } from "./api.js";
import { lasting, listOf, liveTable } from "./figures.js";
import { badge, linkTo, plain, sentence } from "./names.js";

/** @type {(metric: string, value: number) => string} */
const amount = (metric, value) => (["utilisation", "cpu", "memory"].includes(metric) ? percent(value) : roughly(value));

/**
 * An alert that is over leads to the time that it lasted.
 * @param {api.Alert} alert
 */
const toSubject = (alert) => linkTo(alert.subject, alert.link === null ? ["nodes", String(alert.node)] : ["links", alert.link], alert.to === null ? {} : between(alert.from, alert.to));

/**
 * @param {api.Alerts} answer
 * @param {api.Status} status
 * @param {number} shown
 */
export const alertTable = (answer, status, shown) => liveTable({
  noun: "alerts", list: listOf(answer.alerts, answer.total), kept: "newest", shown,
  columns: [
    { title: "State", value: (a) => (a.to === null ? "active" : "over"), cell: (a) => (a.to === null ? badge("active", "red") : badge("over")) },
    { title: "Where", wide: true, value: (a) => plain(a.subject), cell: toSubject },
    { title: "What", wide: true, value: (a) => sentence(a.message) },
    { title: "Began", value: (a) => a.from, format: clock },
    { title: "Lasted", value: (a) => (a.to ?? status.now) - a.from, format: lasting, always: true },
  ],
});

/** @type {import("./frame.js").View} */
export async function alerts(status) {
  /** @type {api.Alerts} */
  const answer = await ask(["alerts"], { limit: 1000, ...(isUsual() && { last: "24h" }) });
  return {
    title: "Alerts", interval: answer.interval,
    cards: [
      ["alerts", "In this interval", answer.total > 0 ? alertTable(answer, status, 25) : el("p", { class: "healthy" }, "No threshold was passed.")],
      ["rules", "Thresholds", answer.rules.length === 0 ? vacancy("There is none.") : liveTable({
        noun: "rules", list: listOf(answer.rules),
        columns: [
          { title: "Metric", value: (rule) => plain(rule.metric) },
          { title: "Above", value: (rule) => rule.above, format: String, cell: (rule) => amount(rule.metric, rule.above), always: true },
          { title: "For at least", value: (rule) => rule.for_s, format: (s) => (s ? lasting(s) : "one sweep"), always: true },
        ],
      }), footnote("They are set when ", code("commlens fabric serve"), " is started.")],
    ],
  };
}
