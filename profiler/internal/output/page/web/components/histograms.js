import { countTicks, upTo } from "./axes.js";
import { columns } from "./columns.js";
import { bytes, count, greatest, percent, seconds, total } from "./units.js";

/**
 * Bin b holds the whole numbers from 2^(b-1) up to 2^b, and bin 0 holds 0.
 * @param {string} title
 * @param {string} counted
 * @param {[lowerEdge: number, count: number][]} bins Those that are not empty, in order.
 * @param {(n: number) => string} format
 * @param {number} height
 */
function histogram(title, counted, bins, format, height) {
  const counts = new Map(bins.map(([lowerEdge, n]) => [lowerEdge ? Math.round(Math.log2(lowerEdge)) + 1 : 0, n]));
  const [first, last] = [Math.max(Math.min(...counts.keys()) - 1, 0), Math.max(...counts.keys()) + 1];
  const values = Array.from({ length: last - first + 1 }, (_, i) => counts.get(first + i) ?? 0);
  /** @type {(bin: number) => string} */
  const edge = (bin) => format(bin ? 2 ** (bin - 1) : 0);
  /** @type {import("./axes.js").Ticks} */
  const ticks = (low, high, maxTicks) => countTicks(low, high, maxTicks).map(([bin]) => [bin, edge(bin)]);
  return columns({
    label: `${counted} by ${title.toLowerCase()}`,
    height,
    apart: true,
    format: count,
    x: { title, min: first, max: last + 1, step: 1, ticks },
    y: upTo(counted, greatest(values), countTicks),
    series: [{ name: counted, colour: "blue", values }],
    name: (i) => [
      first + i > 1 ? `${edge(first + i)} to under ${edge(first + i + 1)}` : edge(first + i),
      `${percent(values[i] / total(values))} of all`,
    ],
  });
}

/** @param {{min_bytes: number, count: number}[]} bins */
export const sizeHistogram = (bins, height = 170) =>
  histogram(
    "Size",
    "Messages",
    bins.map((b) => [b.min_bytes, b.count]),
    bytes,
    height,
  );

/** @param {{min_s: number, count: number}[]} bins */
export const durationHistogram = (bins) =>
  histogram(
    "Duration",
    "Calls",
    bins.map((b) => [b.min_s * 1e9, b.count]),
    (ns) => seconds(ns / 1e9),
    170,
  );
