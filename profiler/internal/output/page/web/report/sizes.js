import { choice, el, intro, vacancy } from "../components/dom.js";
import { sizeHistogram } from "../components/histograms.js";
import { run } from "./run.js";

export function sizes() {
  if (run.sizes.length === 0) return [vacancy("No call moved any data.")];
  const choices = [{ name: "All calls", sizes: run.sizes }, ...run.calls.rows.filter((call) => call.sizes.length > 0)];
  const holder = el("div");
  /** @param {number} index */
  const show = (index) => holder.replaceChildren(sizeHistogram(choices[index].sizes, 220));
  show(0);
  return [
    intro(
      "A message counts once where it is sent and once where it is received. A collective counts once on each rank.",
    ),
    el(
      "div",
      { class: "controls" },
      choice(
        "Of",
        choices.map((c) => c.name),
        show,
      ),
    ),
    holder,
  ];
}
