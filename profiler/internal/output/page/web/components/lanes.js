import { channels, themed } from "./theme.js";
import { clamp } from "./units.js";

/**
 * @typedef {import("./scale.js").Scale} Scale
 * @typedef {(kind: number, from: number, to: number, share: number) => void} Cover
 */

/**
 * Paints a row for each lane of a timeline. Each column of pixels is divided among
 * the kinds by their shares of its time, so that many short spans look no longer
 * than they are. The last kind lies lowest, and kind 0 gets only what the others leave.
 * @param {CanvasRenderingContext2D} pen
 * @param {Scale} x
 * @param {Scale} y
 * @param {string[]} colours Of the kinds, as variables of theme.css.
 * @param {(lane: number, cover: Cover) => void} visit Gives a lane's spans to cover.
 */
export function paintLanes(pen, x, y, colours, visit) {
  const [left, top, width, height] = [x.from, y.from, x.to - x.from, y.to - y.from].map((n) =>
    Math.round(n * devicePixelRatio),
  );
  const image = pen.createImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const inks = new Uint32Array(Uint8Array.from(colours.flatMap((colour) => [...channels(themed(colour)), 255])).buffer);
  const kinds = colours.length;
  const shares = new Float32Array(width * kinds);
  const perUnit = width / x.span;
  /** @type {Cover} */
  const cover = (kind, from, to, share) => {
    const [start, end] = [Math.max((from - x.low) * perUnit, 0), Math.min((to - x.low) * perUnit, width)];
    for (let column = Math.floor(start); column < end; column++) {
      shares[column * kinds + kind] += share * (Math.min(end, column + 1) - Math.max(start, column));
    }
  };

  const laneHeight = height / y.span;
  const gap = laneHeight > 8 ? Math.ceil(0.08 * laneHeight) : 0;
  for (let lane = Math.floor(y.low); lane < Math.min(y.high, y.axis.max); lane++) {
    const upper = Math.round((lane - y.low) * laneHeight) + gap;
    const lower = Math.round((lane + 1 - y.low) * laneHeight) - gap;
    shares.fill(0);
    visit(lane, cover);
    for (let column = 0; column < width; column++) {
      // Rounding differently in each column keeps small shares visible in thin lanes.
      const dither = 0.01 + 0.98 * ((column * 0.618) % 1);
      let [filled, row] = [0, clamp(lower, 0, height)];
      for (let kind = kinds - 1; kind >= 0; kind--) {
        filled += shares[column * kinds + kind];
        const until = Math.max(lower - Math.floor(Math.min(filled, 1) * (lower - upper) + dither), 0);
        while (row > until) pixels[--row * width + column] = inks[kind];
      }
    }
  }
  pen.putImageData(image, left, top);
}
