"""Draws a trace of one device: python3 docs/draw_trace.py trace.json docs/trace.svg"""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

WIDTH, LEFT, RIGHT, TOP, STEP, BAR = 900, 150, 880, 40, 64, 26
COLOURS = ("#9ecae1", "#fdd0a2", "#c7e9c0", "#9e9ac8", "#fb6a4a", "#d9d9d9")
HEAD = (
    '<marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7"'
    ' orient="auto"><path d="M0 0L8 4L0 8z"/></marker>'
)


def label(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(events: list[dict[str, Any]]) -> str:
    slices = [event for event in events if event["ph"] == "X"]
    if not slices:
        raise SystemExit("the trace has no request that was launched")
    tracks = [event for event in events if event["ph"] == "M" and event["name"] == "thread_name"]
    tops = {track["tid"]: TOP + STEP * row for row, track in enumerate(tracks)}
    names = sorted({event["name"] for event in slices})
    end = max(event["ts"] + event["dur"] for event in slices)
    bottom = TOP + STEP * (len(tracks) - 1) + BAR + 10

    def x_of(time: float) -> float:
        return float(LEFT + (RIGHT - LEFT) * time / end)

    parts = [label(8, tops[t["tid"]] + 17, t["args"]["name"], "start") for t in tracks]
    tick = next(s * 10**p for p in range(12) for s in (1, 2, 5) if s * 10**p * 10 >= end)
    for time in range(0, int(end) + 1, tick):
        parts.append(f'<path d="M{x_of(time):.1f} {TOP - 12}V{bottom}" stroke="#e5e5e5"/>')
        parts.append(label(x_of(time), TOP - 18, f"{time / 1000:g} ms"))
    for event in reversed(slices):
        x, y = x_of(event["ts"]), tops[event["tid"]]
        width = max(x_of(event["ts"] + event["dur"]) - x, 5)  # So that a brief one shows.
        colour = COLOURS[names.index(event["name"]) % len(COLOURS)]
        parts.append(f'<path d="M{x:.1f} {y}h{width:.1f}v{BAR}H{x:.1f}z" fill="{colour}"/>')
    starts = {event["id"]: event for event in events if event["ph"] == "s"}
    for event in (event for event in events if event["ph"] == "f"):
        source, target = tops[starts[event["id"]]["tid"]], tops[event["tid"]]
        source, target = (source + BAR, target) if source < target else (source, target + BAR)
        line = f"M{x_of(starts[event['id']]['ts']):.1f} {source}L{x_of(event['ts']):.1f} {target}"
        parts.append(f'<path d="{line}" stroke="#222222" marker-end="url(#head)"/>')
    for index, name in enumerate(names):
        x, colour = LEFT + 120 * index, COLOURS[index % len(COLOURS)]
        parts.append(f'<path d="M{x} {bottom + 12}h12v12h-12z" fill="{colour}"/>')
        parts.append(label(x + 16, bottom + 22, name, "start"))
    size = f'width="{WIDTH}" height="{bottom + 36}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([start, HEAD, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    events = json.loads(arguments.trace.read_bytes())["traceEvents"]
    arguments.picture.write_text(draw(events), "utf-8")


if __name__ == "__main__":
    main()
