import { choice, el, intro, vacancy } from "../components/dom.js";
import { go } from "./address.js";
import { ask } from "./api.js";
import { listOf, liveTable } from "./figures.js";
import { chosenMetric, loadColumns, metrics } from "./loads.js";

/**
 * @param {api.Links} answer
 * @param {import("./loads.js").Metric} metric
 * @param {number} shown
 */
export const linkTable = (answer, metric, shown) =>
  liveTable({
    noun: "links",
    list: listOf(answer.links, answer.total),
    kept: "highest",
    sorted: metric.title,
    shown,
    columns: Object.values(loadColumns((/** @type {api.Load} */ link) => link)),
  });

/** @type {import("./frame.js").View} */
export async function links(status) {
  const metric = await chosenMetric(status);
  /** @type {api.Links} */
  const answer = await ask(["links"], { sort: metric.key, limit: 500 });
  return {
    title: "Links",
    interval: answer.interval,
    cards: [
      [
        "links",
        metric.leaders,
        intro(
          "A link is one direction of a cable, from one node[port] to another. Open one to see whose traffic it carries.",
        ),
        el(
          "div",
          { class: "controls" },
          choice(
            "Rank by",
            metrics.map((m) => m.name),
            (i) => go({ by: metrics[i].key }),
            metrics.indexOf(metric),
          ),
        ),
        answer.links.length > 0 ? linkTable(answer, metric, 25) : vacancy("No link has any in this interval."),
      ],
    ],
  };
}
