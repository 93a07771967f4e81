// Puts newer content in the place of older, without taking anything from under the reader.

import { el, footnote } from "../components/dom.js";

/**
 * @typedef {import("../components/dom.js").Child} Child
 * @typedef {[id: string, title: string, ...content: Child[]]} Card
 * @typedef {object} Page
 * @property {string} title
 * @property {Child[]} [about] A line under the title.
 * @property {Child} [facts]
 * @property {api.Interval} [interval]
 * @property {boolean} [final] It will not change, though its address is live.
 * @property {(Card | false)[]} cards
 * @typedef {(status: api.Status) => Promise<Page>} View It is asked again for each refresh, and each change of the query.
 */

export const frame = el("div", { class: "frame" });

/** @type {Map<string, HTMLElement>} */
const cards = new Map();

/** @type {Map<string, import("../components/table.js").Choices>} */
const choices = new Map();

/**
 * Returns what the reader chose in one of this view's tables.
 * @param {string} name
 */
export function choicesIn(name) {
  if (!choices.has(name)) choices.set(name, {});
  return choices.get(name);
}

/** Begins another view. */
export function forget() {
  cards.clear();
  choices.clear();
}

/** @param {Element} element */
function isBeingRead(element) {
  const selection = getSelection();
  return (
    element.matches(":active") ||
    element.querySelector(".tip:not(:empty), .marker:not([hidden]), select:focus") !== null ||
    (selection?.type === "Range" && selection.containsNode(element, true))
  );
}

/** @param {Element} element */
const controlsOf = (element) =>
  /** @type {HTMLElement[]} */ ([...element.querySelectorAll("a, button, input, select, canvas")]);

/**
 * Hands the focus, and the scrolling, to the same place in the new element.
 * @param {Element} old
 * @param {Element} fresh
 */
function succeed(old, fresh) {
  const [focused, scrolled] = [document.activeElement, [...old.querySelectorAll(".scroll")].map((e) => e.scrollLeft)];
  const fromEnd = controlsOf(old)
    .reverse()
    .findIndex((control) => control === focused);
  old.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((e, i) => scrolled[i] && (e.scrollLeft = scrolled[i]));
  if (fromEnd < 0 || !focused) return;
  const controls = controlsOf(fresh).reverse();
  const alike = (/** @type {Element | undefined} */ c) =>
    c?.tagName === focused.tagName && c.textContent === focused.textContent;
  const heir = [controls[fromEnd], ...controls].find(alike) ?? controls[Math.min(fromEnd, controls.length - 1)];
  heir?.focus({ preventScroll: true });
  if (heir instanceof HTMLInputElement && focused instanceof HTMLInputElement)
    heir.setSelectionRange(focused.selectionStart, focused.selectionEnd);
}

/**
 * @param {Element} parent
 * @param {Child[]} content
 * @param {boolean} unasked What the reader is busy with is then left as it is.
 */
function patch(parent, content, unasked) {
  const children = content.filter((child) => child instanceof Element);
  const wanted = new Set(children);
  for (const [i, fresh] of children.entries()) {
    const old = parent.children[i];
    if (old === fresh) continue;
    if (!old || wanted.has(old)) parent.insertBefore(fresh, old ?? null);
    else if (fresh.parentNode === parent) while (parent.children[i] !== fresh) parent.children[i].remove();
    else if (!unasked || old.className !== fresh.className || !isBeingRead(old)) succeed(old, fresh);
  }
  while (parent.children.length > children.length) parent.lastElementChild?.remove();
}

export const heading = el("h1", { tabindex: "-1" });
const header = el("header", { class: "stack" });

/**
 * @param {Page} page
 * @param {boolean} unasked
 */
export function show(page, unasked = false) {
  document.title = `${page.title} · commlens`;
  if (heading.textContent !== page.title) heading.textContent = page.title;
  patch(header, [heading, page.about && footnote(...page.about), page.facts], unasked);
  const sections = page.cards
    .filter((card) => card !== false)
    .map(([id, title, ...content]) => {
      const card = cards.get(id) ?? el("section", { id, "aria-label": title });
      cards.set(id, card);
      patch(card, [el("h2", {}, title), ...content], unasked);
      return card;
    });
  patch(frame, [header, ...sections], false);
}
