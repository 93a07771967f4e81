import { upTo } from "./axes.js";
import { clockTicks, period } from "./clock.js";
import { el } from "./dom.js";
import { legend, swatch } from "./legend.js";
import { plot } from "./plot.js";
import { themed } from "./theme.js";
import { greatest, total } from "./units.js";

/**
 * @typedef {import("./legend.js").Key & {values: (number | null)[], isWhole?: boolean}} Line
 * A value is null where it was not measured. If the others are parts of it, that time is a gap whatever they hold.
 * @typedef {object} History
 * @property {string} label
 * @property {number[]} from Point i covers from[i] to to[i], in seconds since 1970.
 * @property {number[]} to
 * @property {Line[]} lines Stacked, except those that are drawn as lines.
 * @property {{title: string, ticks: import("./axes.js").Ticks, format: (value: number) => string, minSpan: number}} y It goes up to at least minSpan.
 * @property {{from: number, to: number}} [marked]
 * @property {number} [height]
 * @property {(from: number, to: number) => void} select Follows a click on a point, or a drag over some.
 */

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number[]} box Its left, top, width and height.
 */
function hatch(pen, [left, top, width, height]) {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, width, height);
  pen.clip();
  pen.beginPath();
  for (let at = left - (left % 8) - 8 * Math.ceil(height / 8); at < left + width; at += 8) {
    pen.moveTo(at, top + height);
    pen.lineTo(at + height, top);
  }
  pen.strokeStyle = themed("neutral");
  pen.stroke();
  pen.restore();
}

/**
 * Measurements against the clock. A time without any is hatched.
 * @param {History} options
 */
export function history(options) {
  const { from, to, lines, marked } = options;
  const [min, max] = [from[0], to[to.length - 1]];
  const isGap = from.map(
    (_, i) =>
      lines.every((line) => line.values[i] === null) || lines.some((line) => line.isWhole && line.values[i] === null),
  );
  const highest = greatest(
    from.flatMap((_, i) => [
      total(lines.map((l) => (l.line ? 0 : (l.values[i] ?? 0)))),
      ...lines.map((l) => l.values[i] ?? 0),
    ]),
  );
  const key = legend(lines);
  if (isGap.includes(true)) key.append(el("span", {}, el("span", { class: "swatch gap" }), "Not measured"));
  /** @param {number} moment */
  const pointAt = (moment) =>
    Math.max(
      from.findLastIndex((start) => start <= moment),
      0,
    );

  return plot({
    label: options.label,
    height: options.height ?? 170,
    x: {
      title: "",
      min,
      max,
      minSpan: Math.min(1, (max - min) / 2),
      step: (max - min) / from.length,
      ticks: clockTicks,
    },
    y: upTo(options.y.title, Math.max(highest, options.y.minSpan), options.y.ticks),
    legend: key,
    draw(pen, x, y) {
      /** @type {(start: number, end: number) => [left: number, width: number]} */
      const across = (start, end) => [
        Math.round(x.pixel(start)),
        Math.max(Math.round(x.pixel(end)) - Math.round(x.pixel(start)), 1),
      ];
      const bases = from.map(() => 0);
      for (const { values, colour, line } of lines) {
        pen.fillStyle = themed(colour);
        for (const [i, value] of values.entries()) {
          if (value === null) continue;
          const [left, width] = across(from[i], to[i]);
          const [lower, upper] = (line ? [values[i - 1] ?? value, value] : [bases[i], (bases[i] += value)]).map((v) =>
            Math.round(y.pixel(v)),
          );
          pen.fillRect(left, lower, line ? 1.5 : width, upper - lower);
          if (line || lines.length === 1) pen.fillRect(left, upper - 1.5, width, 1.5);
        }
      }
      for (let first = isGap.indexOf(true), end; first >= 0; first = isGap.indexOf(true, end)) {
        for (end = first; isGap[end];) end++;
        const [left, width] = across(from[first], to[end - 1]);
        hatch(pen, [left, y.to, width, y.from - y.to]);
      }
      if (!marked || marked.to - marked.from > 0.9 * (max - min)) return;
      const [left, width] = across(Math.min(marked.from, max - (max - min) / 200), Math.min(marked.to, max));
      pen.strokeStyle = themed("text");
      pen.setLineDash([3, 3]);
      pen.strokeRect(left + 0.5, y.to + 0.5, Math.max(width - 1, 2), y.from - y.to);
    },
    describe(at) {
      const i = pointAt(at);
      const told = lines.map((line) =>
        swatch({
          ...line,
          name: `${line.name}: ${line.values[i] === null ? "not measured" : options.y.format(line.values[i])}`,
        }),
      );
      return [period(from[i], to[i]), ...(lines.some((line) => line.values[i] !== null) ? told : ["Not measured"])];
    },
    pick: (at) => options.select(from[pointAt(at)], to[pointAt(at)]),
    select: (x) => options.select(x.low, x.high),
  });
}
