"""report.py FILE: a table for each workload, from lines of workload, profiler, figure and value."""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

Figures = dict[str, list[float]]


def cell(values: list[float]) -> str:
    if not values:
        return ""
    low, middle, high = (f"{v:.3g}" for v in (min(values), median(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def add_slowdown(rows: dict[str, Figures]) -> None:
    """Against the same round's run with no profiler."""
    alone = dict(rows.pop("none", {}))
    for figures in rows.values():
        rates = zip(figures.pop("work/s", []), alone.get("work/s", []))
        stolen = zip(figures.pop("stolen-%", []), alone.get("stolen-%", []))
        slowdown = [100 * (1 - a / b) for a, b in rates] + [a - b for a, b in stolen]
        if slowdown:
            figures["slowdown-%"] = slowdown


def main() -> None:
    tables: dict[str, dict[str, Figures]] = defaultdict(dict)
    for line in Path(sys.argv[1]).read_text().splitlines():
        workload, profiler, name, value = line.split()
        figures = tables[workload].setdefault(profiler, {})
        figures.setdefault(name, []).append(float(value))

    for workload, rows in tables.items():
        add_slowdown(rows)
        names = list({name: None for figures in rows.values() for name in figures})
        print(f"\n| {workload} | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
        for profiler, figures in rows.items():
            cells = (cell(figures.get(name, [])) for name in names)
            print(f"| {profiler} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
