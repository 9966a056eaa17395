"""Draws the results of cuactor-bench: python3 bench/chart.py bench.json docs/performance.svg"""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

WIDTH, LEFT, RIGHT, TOP, STEP = 760, 190, 700, 84, 22
MET, MISSED, INK, FAINT = "#2a78b5", "#d9730d", "#222222", "#dddddd"


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 13) -> str:
    style = f'text-anchor="{anchor}" font-size="{size}" fill="{INK}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(report: dict[str, Any]) -> str:
    # A share of a core is no comparison with a baseline.
    rows = [row for row in report["rows"] if "met" in row and not row["name"].endswith("_share")]
    if not rows:
        raise SystemExit("the file has no row with a baseline and a target")
    ratios = [row["ours_us"] / row["baseline_us"] for row in rows]
    halves = int(2 * max(ratios + [row["target"] for row in rows])) + 1
    scale = (RIGHT - LEFT) / (halves / 2)
    bottom = TOP + STEP * len(rows)

    parts = [
        box(0, 0, WIDTH, bottom + 34, "white"),
        text(16, 28, f"cuactor's time over its baseline's, on an {report['card']}", size=16),
        text(16, 58, "Shorter is faster."),
    ]
    for x, width, colour, label in (
        (LEFT, 14, MET, "target met"),
        (LEFT + 120, 14, MISSED, "target missed"),
        (LEFT + 260, 2, INK, "target"),
    ):
        parts += [box(x, 46, width, 14, colour), text(x + width + 6, 58, label)]
    for half in range(0, halves + 1, max(halves // 8, 1)):
        tick = LEFT + scale * half / 2
        parts.append(box(tick, TOP - 6, 1, bottom - TOP + 8, "#888888" if half == 2 else FAINT))
        parts.append(text(tick, bottom + 18, f"{half / 2:g}", "middle"))
    for index, (row, ratio) in enumerate(zip(rows, ratios, strict=True)):
        y = TOP + STEP * index
        parts += [
            text(LEFT - 10, y + 12, row["name"], "end"),
            box(LEFT, y, scale * ratio, 14, MET if row["met"] else MISSED),
            box(LEFT + scale * row["target"] - 1, y - 2, 2, 18, INK),
            text(WIDTH - 16, y + 12, f"{ratio:.2f}", "end"),
        ]
    size = f'width="{WIDTH}" height="{bottom + 34}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    return "\n".join([head, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="from cuactor-bench --json")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    arguments.chart.write_text(draw(json.loads(arguments.results.read_text())))


if __name__ == "__main__":
    main()
