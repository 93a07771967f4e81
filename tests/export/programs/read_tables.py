"""Reads a folder of exported tables with pandas, and prints their totals as JSON."""

import json
import pathlib
import sys
import warnings

import pandas

warnings.simplefilter("error")
tables = {p.stem: pandas.read_csv(p, low_memory=False) for p in pathlib.Path(sys.argv[1]).glob("*.csv")}


def sums(table, keys, columns):
    """Returns the columns' sums for each key. A column that is not numeric fails."""
    assert table.empty or all(table[c].dtype == "int64" for c in columns), table.dtypes
    return {
        " ".join(map(str, key)): [int(rows[c].sum()) for c in columns]
        for key, rows in table.groupby([table[k] for k in keys] + [[""] * len(table)])
    }


totals = {name: sums(tables[name], ["call"], ["count", "bytes_sent", "bytes_received"]) for name in ("calls", "sites")}
totals["matrix"] = sums(tables["matrix"], ["from", "to"], ["messages", "bytes"])
totals["regions"] = sums(tables["regions"], ["name"], ["count"])
if "events" in tables:
    events, messages = tables["events"], tables["messages"]
    assert (events.start_s <= events.end_s).all()
    assert not (messages.receive_s < messages.send_s).any()
    calls = events[(events.kind == "call") & (events.state != "unfinished")]
    totals["events"] = sums(calls, ["name"], ["count", "bytes_sent"])
    totals["received"] = sums(calls, ["rank"], ["bytes_received"])
    totals["unfinished"] = sums(events[events.state == "unfinished"], ["name"], ["count"])
    totals["region_events"] = sums(events[events.kind == "region"], ["name"], ["count"])
    totals["messages"] = sums(messages.assign(one=1), ["from", "to"], ["one", "bytes"])
json.dump({name: {key.rstrip(" "): row for key, row in rows.items()} for name, rows in totals.items()}, sys.stdout)
