// Moments, which are seconds since 1970, in the reader's time zone.

/** @param {Intl.DateTimeFormatOptions} options */
function writer(options) {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (/** @type {number} */ moment) => format.format(1000 * moment);
}

const timeOfDay = writer({ timeStyle: "medium" });
const minuteOfDay = writer({ timeStyle: "short" });
const day = writer({ day: "numeric", month: "short" });
const date = writer({ dateStyle: "medium" });

/** @param {number} moment */
const zoneOffset = (moment) => -60 * new Date(1000 * moment).getTimezoneOffset();

/** @param {number} moment */
export const zone = (moment) => writer({ timeZoneName: "short" })(moment).split(" ").slice(1).join(" ");

/**
 * Has the day too, unless it is today.
 * @param {number} moment
 */
export const clock = (moment) =>
  (date(moment) === date(Date.now() / 1000) ? "" : `${day(moment)} `) + timeOfDay(moment);

/**
 * @param {number} from
 * @param {number} to
 */
export const period = (from, to) =>
  `${date(from)}, ${timeOfDay(from)} to ${date(from) === date(to) ? "" : `${date(to)}, `}${timeOfDay(to)}`;

/**
 * The value of a datetime-local field.
 * @param {number} moment
 */
export const fieldValue = (moment) => new Date(1000 * (moment + zoneOffset(moment))).toISOString().slice(0, 19);

const [minute, hour, wholeDay] = [60, 3600, 86400];
const steps = [
  1,
  2,
  5,
  10,
  15,
  30,
  ...[1, 2, 5, 10, 15, 30].map((n) => n * minute),
  ...[1, 2, 3, 6, 12].map((n) => n * hour),
];

/** @type {import("./axes.js").Ticks} */
export const clockTicks = (low, high, maxTicks) => {
  const minStep = (high - low) / maxTicks;
  const step = steps.find((s) => s >= minStep) ?? Math.ceil(minStep / wholeDay) * wholeDay;
  /** @type {import("./axes.js").Tick[]} */
  const ticks = [];
  for (let local = Math.ceil((low + zoneOffset(low)) / step) * step; local - zoneOffset(local) <= high; local += step) {
    const at = local - zoneOffset(local);
    ticks.push([at, (local % wholeDay === 0 ? day : step < minute ? timeOfDay : minuteOfDay)(at)]);
  }
  return ticks;
};
