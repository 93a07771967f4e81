import { encoded, when } from "./address.js";

/** An answer with a status other than 200. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const tokenKey = "commlens-token";

/** The token lasts as long as the tab, or as the page where a browser stores nothing. */
let token = "";
try {
  token = sessionStorage.getItem(tokenKey) ?? "";
} catch {
  /* as above */
}

export const hasToken = () => token !== "";

/** @param {string} text */
export function useToken(text) {
  token = text.trim().replace(/[^ -~]/g, "?"); // a header can hold no other
  try {
    sessionStorage.setItem(tokenKey, token);
  } catch {
    /* as above */
  }
}

/**
 * @param {(string | number)[]} path
 * @param {import("./address.js").Query} query
 * @returns {Promise<any>}
 */
export async function get(path, query = {}) {
  const maxMs = 60_000;
  const response = await fetch(`api/v1/${encoded(path, query)}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    cache: "no-store",
    signal: AbortSignal.timeout(maxMs),
  });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error ?? `the server answered with status ${response.status}`);
}

/**
 * Asks about the interval of the address.
 * @param {(string | number)[]} path
 * @param {import("./address.js").Query} query
 */
export const ask = (path, query = {}) => get(path, { ...when(), ...query });

/** @type {api.Topology | undefined} */
let known;

/**
 * Returns the network at a moment, or now. It is fetched only if its epoch is new.
 * @param {number | undefined} epoch
 * @param {string} [to]
 * @returns {Promise<api.Topology>}
 */
export async function topology(epoch, to) {
  if (!known || known.epoch !== epoch) known = /** @type {api.Topology} */ (await get(["topology"], { to }));
  return known;
}

/** Returns a network, of any time, for its names. */
export const anyTopology = () => topology(known?.epoch);
