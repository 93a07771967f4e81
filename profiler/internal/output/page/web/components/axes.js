// Ticks are computed here and not by d3-scale, whose steps are decimal: bytes and ranks need powers of two.
// A library would also have to be copied into the tree, since a page is built by Go alone and works offline.
import { bytes, count, roughly } from "./units.js";

/**
 * @typedef {[at: number, label: string]} Tick
 * @typedef {(low: number, high: number, maxTicks: number) => Tick[]} Ticks
 * @typedef {object} Axis
 * @property {string} title
 * @property {number} min
 * @property {number} max
 * @property {Ticks} ticks
 * @property {number} [minSpan] The narrowest view; an axis without it does not zoom.
 * @property {number} [step] How far an arrow key moves at least, on an axis of slots.
 */

/**
 * Returns 1, 2 or 5 times a power of ten.
 * @param {number} minStep
 */
function roundStep(minStep) {
  const power = 10 ** Math.floor(Math.log10(minStep));
  return power * ([1, 2, 5].find((factor) => factor * power >= minStep) ?? 10);
}

/**
 * @param {number} low
 * @param {number} high
 * @param {number} step
 */
function multiples(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step + 0);
}

/**
 * Ticks in a unit, with as many decimals as tell them apart.
 * @param {number} unit
 * @param {string} suffix
 * @returns {Ticks}
 */
export const ticksIn = (unit, suffix) => (low, high, maxTicks) => {
  const step = roundStep((high - low) / unit / maxTicks);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  return multiples(low / unit, high / unit, step).map((value) => [value * unit, value.toFixed(decimals) + suffix]);
};

/** @type {[number, string][]} */
const timeUnits = [
  [3600, " h"],
  [60, " min"],
  [1, " s"],
  [1e-3, " ms"],
  [1e-6, " µs"],
  [1e-9, " ns"],
];

/** @type {Ticks} */
export const timeTicks = (low, high, maxTicks) => {
  const fits = timeUnits.find(([unit]) => (unit > 1 ? high - low >= 5 * unit : high >= unit));
  return ticksIn(...(fits ?? timeUnits[timeUnits.length - 1]))(low, high, maxTicks);
};

/** @type {Ticks} */
export const countTicks = (low, high, maxTicks) =>
  multiples(low, high, Math.max(roundStep((high - low) / maxTicks), 1)).map((n) => [
    n,
    high < 1e6 ? count(n) : roughly(n),
  ]);

/** @type {Ticks} */
export const byteTicks = (low, high, maxTicks) =>
  multiples(low, high, 2 ** Math.max(Math.ceil(Math.log2((high - low) / maxTicks)), 0)).map((n) => [n, bytes(n)]);

/**
 * Ticks in the middle of slots, where slot n goes from n to n + 1.
 * @param {(slot: number) => string} label
 * @param {number} group Only the first of so many slots can have one.
 * @returns {Ticks}
 */
export const slotTicks =
  (label = count, group = 1) =>
  (low, high, maxTicks) => {
    const step = Math.max(2 ** Math.ceil(Math.log2((high - low) / maxTicks)), group);
    return multiples(low - 0.5, high - 0.5, step).map((slot) => [slot + 0.5, label(slot)]);
  };

/**
 * Ticks for an axis that holds the logarithms of values, to base 10.
 * @param {(value: number) => string} label
 * @returns {Ticks}
 */
export const logTicks = (label) => (low, high, maxTicks) => {
  if (high - low < 1)
    return multiples(10 ** low, 10 ** high, roundStep((10 ** high - 10 ** low) / maxTicks)).map((v) => [
      Math.log10(v),
      label(v),
    ]);
  const factors = 3 * (high - low) <= maxTicks ? [1, 2, 5] : [1];
  const powers = multiples(Math.floor(low), high, Math.ceil((high - low) / maxTicks));
  const values = powers.flatMap((power) => factors.map((factor) => factor * 10 ** power));
  return values.filter((v) => Math.log10(v) >= low && Math.log10(v) <= high).map((v) => [Math.log10(v), label(v)]);
};

/**
 * An axis from zero to just above a value.
 * @param {string} title
 * @param {number} highest
 * @param {Ticks} ticks
 * @returns {Axis}
 */
export const upTo = (title, highest, ticks) => ({ title, min: 0, max: 1.05 * highest || 1, ticks });
