import { el, stack } from "./dom.js";
import { ramp } from "./theme.js";
import { percent, ratio, total } from "./units.js";

/** @typedef {{name: string, colour: string, line?: boolean}} Key A colour is a variable of theme.css. */

/** @param {Key} key */
export function swatch(key) {
  const mark = el("span", { class: key.line ? "swatch line" : "swatch" });
  mark.style.background = `var(--${key.colour})`;
  return el("span", {}, mark, key.name);
}

/**
 * The parts of a legend that say what the ramp's ends stand for.
 * @param {string} low
 * @param {string} high
 */
export function rampKey(low, high) {
  const bar = el("span", { class: "ramp" });
  bar.style.background = `linear-gradient(to right, ${ramp(8)})`;
  return [el("span", {}, low), bar, el("span", {}, high)];
}

/** @param {Key[]} keys */
export const legend = (keys) => el("div", { class: "legend" }, ...keys.map(swatch));

/**
 * A bar that is filled with shares of 1.
 * @param {...[share: number, colour: string]} parts
 */
export function meter(...parts) {
  const bar = el("span", { class: "meter", "aria-hidden": "true" });
  for (const [share, colour] of parts) {
    const part = bar.appendChild(el("span"));
    part.style.width = `${100 * Math.min(share, 1)}%`;
    part.style.background = `var(--${colour})`;
  }
  return bar;
}

/**
 * A bar that divides a whole, with each part's share in its legend.
 * @param {(Key & {value: number})[]} parts
 */
export function breakdown(parts) {
  const whole = total(parts.map((part) => part.value));
  const shown = parts.filter((part) => part.value > 0);
  const bar = meter(...shown.map((part) => /** @type {[number, string]} */ ([ratio(part.value, whole), part.colour])));
  bar.classList.add("tall");
  return stack(
    bar,
    legend(shown.map((part) => ({ ...part, name: `${part.name} ${percent(ratio(part.value, whole))}` }))),
  );
}
