import { button } from "./dom.js";

const root = document.documentElement;

/** @type {Map<string, string>} */
const known = new Map();

/** Fires "change" when canvases need drawing again. */
export const theme = new EventTarget();

/**
 * Returns the value of a variable of theme.css.
 * @param {string} name
 */
export function themed(name) {
  const value = known.get(name) ?? getComputedStyle(root).getPropertyValue(`--${name}`).trim();
  known.set(name, value);
  return value;
}

/** @param {string} colour as #rrggbb */
export const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

/**
 * Returns some colours of the ramp, from least to most.
 * @param {number} steps
 */
export function ramp(steps) {
  const stops = themed("ramp").split(/\s+/).map(channels);
  return Array.from({ length: steps }, (_, step) => {
    const at = (step / (steps - 1)) * (stops.length - 1);
    const low = Math.min(Math.floor(at), stops.length - 2);
    return `rgb(${stops[low].map((value, i) => Math.round(value + (stops[low + 1][i] - value) * (at - low)))})`;
  });
}

/** Follows the system's theme, and returns a button that overrides it. */
export function themeSwitch() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const toggle = button("", () => use(root.dataset.theme !== "dark"), { id: "theme" });
  /** @param {boolean} dark */
  function use(dark) {
    root.dataset.theme = dark ? "dark" : "light";
    toggle.textContent = dark ? "Light theme" : "Dark theme";
    known.clear();
    theme.dispatchEvent(new Event("change"));
  }
  system.addEventListener("change", () => use(system.matches));
  use(system.matches);
  return toggle;
}
