import { slotTicks } from "../components/axes.js";
import { beside, choice, el, footnote, heading, intro, stack, vacancy } from "../components/dom.js";
import { heatmap } from "../components/heatmap.js";
import { table } from "../components/table.js";
import { bytes, count, percent, plural, ratio } from "../components/units.js";
import { nameRanks } from "./by_rank.js";
import { needsWholeRun, run } from "./run.js";

const { traffic } = run;
const quantities = [
  { name: "Messages", format: count },
  { name: "Bytes", format: bytes },
];

const { shape } = traffic;
const arrangements = ["Rank", "Node", ...(shape.order ? ["Place in the shape"] : [])];

/**
 * @param {number} arrangement
 * @param {number} shown
 */
function picture(arrangement, shown) {
  const { size, width, cells } = [traffic.by_rank, traffic.by_node, shape.matrix][arrangement] ?? traffic.by_rank;
  const common = { size, group: width, cells, quantities, shown };
  if (arrangement === 0)
    return heatmap({
      ...common,
      label: "Traffic between ranks",
      titles: ["From rank", "To rank"],
      ticks: slotTicks(String),
      name: nameRanks,
    });
  if (arrangement === 2) {
    const rankAt = (/** @type {number} */ place) => String(shape.order?.[place]);
    return heatmap({
      ...common,
      label: "Traffic between ranks, along the shape",
      titles: ["From rank, along the shape", "To rank, along the shape"],
      ticks: slotTicks(rankAt),
      name: (first, last) => `Rank ${rankAt(first)}${last > first ? ` and the next ${last - first} in the shape` : ""}`,
    });
  }
  /** @type {(node: number) => string} */
  const host = (node) => traffic.nodes[Math.floor(node / width)];
  return heatmap({
    ...common,
    label: "Traffic between nodes",
    titles: ["From node", "To node"],
    margin: 110,
    ticks: slotTicks(
      (node) =>
        host(node)
          .replace(/^([^.]*[a-z][^.]*)\..*/i, "$1")
          .slice(-14),
      width,
    ),
    name: (first, last) => (first === last ? host(first) : `${host(first)} and the next ${last - first}`),
  });
}

function shapeText() {
  if (shape.kind === "irregular")
    return (
      run.ranks_read === run.world_size &&
      el("p", {}, "Its shape is ", el("b", {}, "irregular"), ": no grid, torus, tree or all-to-all.")
    );
  return el(
    "p",
    {},
    "Its shape: ",
    el("b", {}, shape.name),
    shape.stray_share > 0 && `, with ${percent(shape.stray_share)} of the bytes outside it`,
    shape.idle_ranks > 0 && `, and ${plural(shape.idle_ranks, "rank")} apart`,
    ". ",
    shape.order && "The ranks are not numbered along it.",
  );
}

export function matrix() {
  if (run.selected_region) return [needsWholeRun()];
  const outside =
    traffic.outside.messages > 0 &&
    `${plural(traffic.outside.messages, "message")} (${bytes(traffic.outside.bytes)}) went to or from other jobs. `;
  if (shape.kind === "unknown")
    return [vacancy("Too many pairs of ranks talk to show them. The CSV export lists them all.")];
  if (traffic.pairs.total === 0)
    return [
      vacancy(
        "There was no point-to-point or one-sided traffic between ranks. ",
        outside,
        "Collectives are under Communicators.",
      ),
    ];
  const holder = el("div");
  let [arrangement, shown] = [0, traffic.total.bytes > 0 ? 1 : 0];
  const draw = () => holder.replaceChildren(picture(arrangement, shown));
  const order = [shown, 1 - shown];
  draw();
  const controls = el(
    "div",
    { class: "controls" },
    choice("By", arrangements, (index) => {
      arrangement = index;
      draw();
    }),
    choice(
      "Colour",
      order.map((q) => quantities[q].name),
      (index) => {
        shown = order[index];
        draw();
      },
    ),
  );
  const pairs = table({
    noun: "pairs",
    list: traffic.pairs,
    kept: "heaviest",
    sorted: "Bytes",
    shown: 12,
    columns: [
      { title: "Ranks", value: (p) => `${p.from} → ${p.to}` },
      { title: "Bytes", value: (p) => p.bytes, format: bytes },
      { title: "Messages", value: (p) => p.messages, format: count },
      { title: "Mean size", value: (p) => ratio(p.bytes, p.messages), format: bytes },
    ],
  });
  return [
    intro(
      "Point-to-point and one-sided traffic, in the direction that the data moves. Collectives are not in it. ",
      run.job.hosts > 1 &&
        `${percent(ratio(traffic.between_nodes.bytes, traffic.total.bytes - traffic.unplaced.bytes))} of the bytes go between nodes.`,
    ),
    traffic.pairs.rows.some((pair) => pair.from !== pair.to) && shapeText(),
    beside(stack(controls, holder), stack(heading("Heaviest pairs"), pairs)),
    outside && footnote(outside),
    traffic.unplaced.messages > 0 &&
      footnote(`By node, ${bytes(traffic.unplaced.bytes)} is left out: it is with ranks whose profiles were not read.`),
  ];
}
