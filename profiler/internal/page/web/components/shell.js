import { el } from "./dom.js";
import { themeSwitch } from "./theme.js";

/** @typedef {{id: string, title: string, content: import("./dom.js").Child[]}} Section */

/**
 * Fills the document with a header, sections, and links to them.
 * @param {string} title
 * @param {HTMLElement} header
 * @param {Section[]} sections
 */
export function showPage(title, header, sections) {
  const cards = sections.map((s) => el("section", { id: s.id, "aria-label": s.title }, el("h2", {}, s.title), ...s.content));
  const links = sections.map((s, i) => {
    const vacant = cards[i].querySelector(":scope > .vacancy:nth-child(2):last-child");
    return el("a", { href: `#${s.id}`, ...(vacant && { class: "vacant", title: "No data in this run" }) }, s.title);
  });
  const nav = el("nav", { "aria-label": "Sections" }, el("strong", {}, "commlens"), ...links, themeSwitch());
  document.title = `${title} · commlens`;
  document.body.append(el("div", { class: "shell" }, nav, el("main", {}, header, ...cards)));

  function markCurrent() {
    const current = cards.findIndex((card) => card.getBoundingClientRect().bottom > 70);
    links.forEach((link, i) => (link.ariaCurrent = i === current ? "location" : null));
  }
  addEventListener("scroll", markCurrent, { passive: true });
  cards.find((card) => `#${card.id}` === location.hash)?.scrollIntoView();
  markCurrent();
}
