import { byteTicks, countTicks, ticksIn } from "../components/axes.js";
import { footnote, vacancy } from "../components/dom.js";
import { history } from "../components/history.js";
import { bytes, percent } from "../components/units.js";
import { between, go } from "./address.js";
import { get } from "./api.js";
import { cores, rate, ticks, whole } from "./figures.js";

/** @satisfies {Record<string, import("../components/history.js").History["y"]>} */
export const axes = {
  rate: { title: "Bytes per second", ticks: byteTicks, format: rate, minSpan: 1024 },
  memory: { title: "Memory", ticks: byteTicks, format: bytes, minSpan: 1024 },
  share: { title: "Share", ticks: ticksIn(0.01, "%"), format: percent, minSpan: 1 },
  waiting: { title: "Ticks per second", ticks: countTicks, format: ticks, minSpan: 4 },
  errors: { title: "New errors", ticks: countTicks, format: whole, minSpan: 4 },
  cores: { title: "Cores", ticks: ticksIn(1, ""), format: cores, minSpan: 1 },
};

export const chartHelp = () =>
  footnote(
    "Click a moment, or drag over some time, to see the whole page for it. A dashed frame marks the interval shown now.",
  );

/**
 * Returns a quarter of an hour around an interval, or all of a longer one, as far
 * as there can be data.
 * @param {api.Interval} interval
 * @param {api.Status} status
 * @param {{start: number, last: number}} [life] Of a job.
 */
function around({ from, to }, status, life) {
  const [context, minSpan] = [900, 30];
  const [first, last] = life
    ? [life.start, life.last]
    : [Math.min(status.oldest ?? from, status.now - minSpan), status.now];
  const spare = Math.max(context - (to - from), 0);
  const end = Math.max(Math.min(to + spare / 2, last), to);
  return { from: Math.min(Math.max(end - context, first), from), to: end };
}

/**
 * Fetches the series of something, and returns the means to draw them.
 * @param {(string | number)[]} path
 * @param {api.Interval} interval That of the view.
 * @param {api.Status} status
 * @param {{life?: {start: number, last: number}, id?: string}} more A job's life, or a node's id.
 */
export async function charts(path, interval, status, { life, id } = {}) {
  const { from, to } = around(interval, status, life);
  const points = Math.max(Math.min(Math.floor((to - from) / status.interval_s), 180), 1);
  /** @type {api.Series} */
  const series = await get([...path, "series"], {
    from: from.toFixed(3),
    to: Math.max(to, from + 1).toFixed(3),
    points,
    id,
  });
  /** @param {string} name */
  const values = (name) => series.lines.find((line) => line.name === name)?.values ?? series.from.map(() => null);
  return {
    series,
    values,
    /** @param {string} name */
    has: (name) => values(name).some((value) => value !== null),
    /**
     * @param {string} label
     * @param {import("../components/history.js").History["y"]} y
     * @param {import("../components/history.js").Line[]} lines
     * @param {number} [height]
     */
    chart(label, y, lines, height) {
      if (series.from.length === 0) return vacancy(`${label}: nothing was measured at this time.`);
      return history({
        label,
        from: series.from,
        to: series.to,
        lines,
        y,
        height,
        marked: interval,
        select: (start, end) => go(between(start, end)),
      });
    },
  };
}
