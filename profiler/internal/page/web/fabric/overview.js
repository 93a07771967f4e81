import { beside, button, caution, choice, el, facts, vacancy } from "../components/dom.js";
import { count, plural, seconds } from "../components/units.js";
import { go, here, when } from "./address.js";
import { alertTable } from "./alerts.js";
import { ask, topology } from "./api.js";
import { axes, chartHelp, charts } from "./charts.js";
import { figure, lasting, rate } from "./figures.js";
import { linkTable } from "./links.js";
import { metricOf, metrics } from "./loads.js";
import { networkMap } from "./map.js";
import { linkTo, plain } from "./names.js";
import { clock } from "../components/clock.js";

/**
 * Says why an interval has no measurement at all.
 * @param {api.Status} status
 */
const whyEmpty = ({ oldest, newest }) => caution("Nothing of this was measured in this interval. ",
  oldest === null || newest === null ? "The first sweeps are still to come." : `The history goes from ${clock(oldest)} to ${clock(newest)}.`);

/** @returns {import("./frame.js").View} */
export function overview() {
  const map = networkMap();
  return async (status) => {
    const { by, job, mark } = here().query;
    const metric = metricOf(by);
    const column = job ? "job_bytes_per_s" : metric.column;
    /** @type {[api.State, api.Links, api.Alerts]} */
    const [state, top, alerts] = await Promise.all([
      ask(["state"], { columns: job ? "bytes_per_s" : column, job }), ask(["links"], { sort: metric.key, limit: 50 }),
      ask(["alerts"], { limit: 50, last: when().last ?? (when().from ? null : 10) }),
    ]);
    const [network, over] = await Promise.all([topology(state.epoch, when().to), charts([], state.interval, status)]);
    const values = state[column] ?? [];
    map.update(network, job ? { name: "This job's traffic", format: rate, values, scale: "linear" } : {
      name: metric.name, format: metric.format, values, scale: metric.key === "utilisation" ? "share" : metric.key === "bytes" ? "linear" : "logarithmic",
    }, mark ? [mark] : []);

    const hosts = network.nodes.kind.filter((kind) => kind === "host").length;
    const controls = el("div", { class: "controls" },
      job ? el("span", {}, "Coloured by the traffic of job ", linkTo(job, ["jobs", job]), ", whose collectives are estimated.")
        : choice("Colour by", metrics.map((m) => m.name), (i) => go({ by: i > 0 ? metrics[i].key : null }), metrics.indexOf(metric)),
      job && button("Show all traffic", () => go({ job: null })),
      mark && button(`Unmark ${plain(mark)}`, () => go({ mark: null })));
    return {
      title: "Fabric", interval: state.interval,
      about: [`Counters from ${status.source === "agents" ? "the hosts' agents" : "InfiniBand"}, every ${lasting(status.interval_s)}`,
        status.sweep_s !== null && `; the latest sweep took ${figure(status.sweep_s, seconds)}`, `. History is kept for ${lasting(status.retention_s)}.`],
      facts: facts(
        ["Hosts", count(hosts), `on ${count(network.nodes.kind.length - hosts)} switch${network.nodes.kind.length - hosts === 1 ? "" : "es"}`],
        ["Agents now", count(status.agents), status.agents_silent > 0 ? `${count(status.agents_silent)} silent` : "none silent"],
        ["Jobs running now", count(status.running_jobs)],
        ["Alerts", count(alerts.total), "in this interval"],
        top.links.length > 0 && [`Highest ${metric.name.toLowerCase()}`, figure(top.links[0][/** @type {"errors"} */ (metric.column)], metric.format), `of ${plural(network.links.from.length, "link")}`],
      ),
      cards: [
        ["map", "Map", controls, map.element, values.every((value) => value === null) && whyEmpty(status)],
        alerts.total > 0 && ["alerts", "Alerts", alertTable(alerts, status, 3)],
        ["top", metric.leaders, top.links.length > 0 ? linkTable(top, metric, 6) : vacancy("No link has any.")],
        ["over-time", "Over time",
          beside(
            over.chart("Traffic of all hosts", axes.rate, [{ name: "Sent by all hosts", colour: "blue", values: over.values("bytes_per_s") }]),
            over.chart("The highest utilisation", axes.share, [{ name: "Utilisation of the fullest link", colour: "green", values: over.values("utilisation") }]),
            over.chart("The most waiting", axes.waiting, [{ name: "Waiting of the worst link", colour: "pink", values: over.values("wait_per_s") }]),
            over.chart("Errors", axes.errors, [{ name: "Errors of all links", colour: "red", values: over.values("errors") }])),
          chartHelp()],
      ],
    };
  };
}
