import { vacancy } from "../components/dom.js";
import { table } from "../components/table.js";
import { bytes, count } from "../components/units.js";
import { needsWholeRun, run } from "./run.js";

export function files() {
  if (run.selected_region) return [needsWholeRun()];
  if (run.files.total === 0)
    return [vacancy("The program used no MPI-IO. Other reading and writing counts as computation.")];
  return [
    table({
      noun: "files",
      list: run.files,
      columns: [
        { title: "File", value: (f) => f.name, wide: true },
        { title: "Ranks", value: (f) => f.ranks, format: count },
        { title: "Opens", value: (f) => f.opens, format: count },
        { title: "Reads", value: (f) => f.reads, format: count },
        { title: "Read", value: (f) => f.bytes_read, format: bytes },
        { title: "Writes", value: (f) => f.writes, format: count },
        { title: "Written", value: (f) => f.bytes_written, format: bytes },
      ],
    }),
  ];
}
