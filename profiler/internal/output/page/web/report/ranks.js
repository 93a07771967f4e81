import { timeTicks } from "../components/axes.js";
import { shareColumn, table } from "../components/table.js";
import { bytes, ratio, seconds, unlessZero } from "../components/units.js";
import { rankColumns } from "./by_rank.js";
import { run } from "./run.js";

/** @param {Rank} rank */
const computing = (rank) => Math.max(rank.wall_s - rank.comm_s, 0);

export function ranks() {
  const few = 8;
  const rows = run.ranks.total > few ? [...run.ranks.rows].sort((a, b) => computing(b) - computing(a)) : run.ranks.rows;
  const hosts = new Map(rows.map((r) => [r.rank, `on ${r.host}`]));
  const keys = [
    { name: "Computing", colour: "neutral" },
    { name: "Communicating", colour: "blue" },
  ];
  return [
    rankColumns(run.time_by_rank, keys, {
      title: "Time",
      ticks: timeTicks,
      format: seconds,
      remark: (rank) => hosts.get(rank) ?? "",
    }),
    table({
      noun: "ranks",
      list: { ...run.ranks, rows },
      kept: "most and least loaded",
      shown: few,
      sorted: rows.length > few ? "Computing" : undefined,
      columns: [
        { title: "Rank", value: (r) => r.rank, format: String },
        run.job.programs.length > 1 && { title: "Program", value: (r) => r.program },
        { title: "Host", value: (r) => r.host, wide: rows.some((r) => r.host.length > 30) },
        { title: "CPUs", value: (r) => r.cpus, wide: rows.some((r) => r.cpus.length > 30) },
        { title: "Computing", value: computing, format: seconds },
        { title: "Communicating", value: (r) => r.comm_s, format: seconds },
        shareColumn("Share", (r) => ratio(r.comm_s, r.wall_s)),
        !run.selected_region &&
          rows.some((r) => r.queued_s > r.wall_s / 50) && {
            title: "Without a CPU",
            value: (r) => r.queued_s,
            format: seconds,
            help: "Its main thread was ready to run, and had to wait. This is a part of the other two times.",
          },
        { title: "Paused", value: (r) => r.paused_s, format: unlessZero(seconds) },
        { title: "Sent", value: (r) => r.bytes_sent, format: bytes },
        { title: "Received", value: (r) => r.bytes_received, format: bytes },
        rows.some((r) => r.end !== "finalize") && {
          title: "End",
          value: (r) => (r.end_code ? `${r.end} ${r.end_code}` : r.end),
        },
      ],
    }),
  ];
}
