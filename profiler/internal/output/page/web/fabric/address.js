// A view's address is the fragment #/PATH?QUERY, where from, to and last are the API's.

/** @typedef {Record<string, string | number | null | undefined>} Query */

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // a % that someone typed
  }
}

export function here() {
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return {
    path: path.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(query.join("?"))),
  };
}

/**
 * @param {(string | number)[]} path
 * @param {Query} query What is empty is left out.
 */
export function encoded(path, query) {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value || value === 0 ? [[key, String(value)]] : []));
  return path.map(encodeURIComponent).join("/") + (pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "");
}

/** Returns the interval that the address asks for; nothing for a view's usual one. */
export function when() {
  const { from, to, last } = here().query;
  return { from, to, last };
}

export const isUsual = () => !Object.values(when()).some(Boolean);

/**
 * @param {number} from
 * @param {number} to
 */
export const between = (from, to) => ({
  from: Math.floor(from),
  to: Math.max(Math.ceil(to), Math.floor(from) + 1),
  last: null,
});

/**
 * The address of another view, for the same interval unless the query has one.
 * @param {(string | number)[]} path
 * @param {Query} query
 */
export const href = (path, query = {}) => `#/${encoded(path, { ...when(), ...query })}`;

/** @param {Query} changes */
const changed = (changes) => href(here().path, { ...here().query, ...changes });

/**
 * Shows this view with other settings.
 * @param {Query} changes
 */
export function go(changes) {
  location.hash = changed(changes);
}

/**
 * Puts what is already shown into the address.
 * @param {Query} changes
 */
export function note(changes) {
  if (changed(changes) !== location.hash) history.replaceState(null, "", changed(changes));
}
