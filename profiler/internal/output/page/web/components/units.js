// Quantities for people, to about three digits, as in the text reports.

/** @param {number} value */
const digits = (value) => value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0);

/** @param {number} s */
export function seconds(s) {
  if (s === 0) return "0 s";
  if (s < 999.5e-9) return `${(s * 1e9).toFixed(0)} ns`;
  if (s < 999.5e-6) return `${digits(s * 1e6)} µs`;
  if (s < 999.5e-3) return `${digits(s * 1e3)} ms`;
  if (s < 600) return `${digits(s)} s`;
  return s < 7200 ? `${digits(s / 60)} min` : `${digits(s / 3600)} h`;
}

/** @param {number} n */
export function bytes(n) {
  if (n < 1023.5) return `${Math.round(n)} B`;
  let prefix = 0;
  for (n /= 1024; n >= 1023.5; n /= 1024) prefix++;
  return `${Number.isInteger(n) ? n : digits(n)} ${"KMGTPEZ"[prefix]}iB`;
}

const grouped = new Intl.NumberFormat("en-US");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => grouped.format(n);

/** @param {number} n */
export const roughly = (n) => compact.format(n);

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} share of 1 */
export const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

/**
 * @param {number} part
 * @param {number} whole
 */
export const ratio = (part, whole) => (whole > 0 ? part / whole : 0);

/** @param {number[]} values */
export const total = (values) => values.reduce((sum, value) => sum + value, 0);

/** @param {number[]} values that are not negative */
export const greatest = (values) => values.reduce((highest, value) => Math.max(highest, value), 0);

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * Returns a format that leaves zero blank.
 * @param {(value: number) => string} format
 */
export const unlessZero = (format) => (/** @type {number} */ value) => (value ? format(value) : "");
