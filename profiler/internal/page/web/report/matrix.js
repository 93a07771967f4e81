import { slotTicks } from "../components/axes.js";
import { beside, choice, el, footnote, heading, intro, stack, vacancy } from "../components/dom.js";
import { heatmap } from "../components/heatmap.js";
import { table } from "../components/table.js";
import { bytes, count, percent, plural, ratio } from "../components/units.js";
import { nameRanks } from "./by_rank.js";
import { needsWholeRun, run } from "./run.js";

const { traffic } = run;
const quantities = [{ name: "Messages", format: count }, { name: "Bytes", format: bytes }];

/**
 * @param {boolean} byNode
 * @param {number} shown
 */
function picture(byNode, shown) {
  const { size, width, cells } = byNode ? traffic.by_node : traffic.by_rank;
  const common = { size, group: width, cells, quantities, shown };
  if (!byNode) return heatmap({ ...common, label: "Traffic between ranks", titles: ["From rank", "To rank"], ticks: slotTicks(String), name: nameRanks });
  /** @type {(node: number) => string} */
  const host = (node) => traffic.nodes[Math.floor(node / width)];
  return heatmap({
    ...common, label: "Traffic between nodes", titles: ["From node", "To node"], margin: 110,
    ticks: slotTicks((node) => host(node).replace(/^([^.]*[a-z][^.]*)\..*/i, "$1").slice(-14), width),
    name: (first, last) => (first === last ? host(first) : `${host(first)} and the next ${last - first}`),
  });
}

export function matrix() {
  if (run.selected_region) return [needsWholeRun()];
  const outside = traffic.outside.messages > 0 && `${plural(traffic.outside.messages, "message")} (${bytes(traffic.outside.bytes)}) went to or from other jobs. `;
  if (traffic.pairs.total === 0) return [vacancy("There was no point-to-point or one-sided traffic between ranks. ", outside, "Collectives are under Communicators.")];
  const holder = el("div");
  let [byNode, shown] = [false, traffic.total.bytes > 0 ? 1 : 0];
  const draw = () => holder.replaceChildren(picture(byNode, shown));
  const order = [shown, 1 - shown];
  draw();
  const controls = el("div", { class: "controls" },
    choice("By", ["Rank", "Node"], (index) => { byNode = index === 1; draw(); }),
    choice("Colour", order.map((q) => quantities[q].name), (index) => { shown = order[index]; draw(); }));
  const pairs = table({
    noun: "pairs", list: traffic.pairs, kept: "heaviest", sorted: "Bytes", shown: 12,
    columns: [
      { title: "Ranks", value: (p) => `${p.from} → ${p.to}` },
      { title: "Bytes", value: (p) => p.bytes, format: bytes },
      { title: "Messages", value: (p) => p.messages, format: count },
      { title: "Mean size", value: (p) => ratio(p.bytes, p.messages), format: bytes },
    ],
  });
  return [
    intro("Point-to-point and one-sided traffic, in the direction that the data moves. Collectives are not in it. ",
      run.job.hosts > 1 && `${percent(ratio(traffic.between_nodes.bytes, traffic.total.bytes - traffic.unplaced.bytes))} of the bytes go between nodes.`),
    beside(stack(controls, holder), stack(heading("Heaviest pairs"), pairs)),
    outside && footnote(outside),
    traffic.unplaced.messages > 0 && footnote(`By node, ${bytes(traffic.unplaced.bytes)} is left out: it is with ranks whose profiles were not read.`),
  ];
}
