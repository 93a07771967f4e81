import { slotTicks, upTo } from "../components/axes.js";
import { columns } from "../components/columns.js";
import { greatest, total } from "../components/units.js";

/**
 * @param {number} first
 * @param {number} last
 */
export const nameRanks = (first, last) => (first === last ? `Rank ${first}` : `Ranks ${first}–${last}`);

/**
 * Names the fewest ranks that account for most of a sum.
 * @param {Leaders} leaders
 * @param {number} sum
 */
export function chiefly({ rows, total: all }, sum) {
  const main = rows.filter(
    (r, i) => total(rows.slice(0, i).map((before) => before.time_s)) < 0.9 * sum || r.time_s > rows[0].time_s / 2,
  );
  if (main.length > 4)
    return `${main
      .slice(0, 2)
      .map((r) => r.rank)
      .join(", ")} and ${main.length < rows.length ? main.length - 2 : all - 2} more`;
  return main
    .map((r) => r.rank)
    .sort((a, b) => a - b)
    .join(", ");
}

/**
 * A column for each rank, or for each group of them.
 * @param {ByRank} data
 * @param {import("../components/legend.js").Key[]} keys One for each quantity.
 * @param {{title: string, ticks: import("../components/axes.js").Ticks, format: (value: number) => string, remark?: (rank: number) => string}} unit
 */
export function rankColumns(data, keys, { title, ticks, format, remark }) {
  const { first, last, width, counts, means } = data;
  /** @type {(values: number[]) => number[]} */
  const known = (values) => values.map((value, g) => (counts[g] ? value : NaN));
  const series = keys
    .map((key, q) => ({ ...key, values: known(means[q]) }))
    .filter((s, q) => q === 0 || s.values.some((value) => value > 0));
  // Among thousands of columns one can be thinner than a pixel, but a line always shows.
  const crowded = width > 1 || counts.length > 256;
  if (crowded)
    series.push({ name: `${keys[0].name}, most of any rank`, colour: "text", line: true, values: known(data.most) });
  return columns({
    label: `${title}, by rank`,
    x: {
      title: width > 1 ? `Rank (each column is the mean of ${width})` : "Rank",
      min: first,
      max: last + 1,
      step: width,
      minSpan: 16 * width,
      ticks: slotTicks(String),
    },
    y: upTo(
      title,
      greatest(counts.map((_, g) => Math.max(total(means.map((values) => values[g])), data.most[g]))),
      ticks,
    ),
    series,
    format,
    apart: true,
    name(g) {
      const name = nameRanks(first + g * width, Math.min(first + (g + 1) * width - 1, last));
      if (!counts[g]) return [name, "No data"];
      return [name, width > 1 ? `The most is on rank ${data.most_rank[g]}` : (remark?.(first + g) ?? "")];
    },
  });
}
