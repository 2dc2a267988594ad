"""One machine's results as a chart: a line for each interface, and on it a mark for each row."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from .results import Result, Sheet

# Colours that the colour-blind can tell apart, each with a shape of its own.
STYLES = {
    "usual and tenfold": ("#0072b2", "o"),
    "other shapes and kinds": ("#009e73", "D"),
    "tiny": ("#e69f00", "v"),
    "cold": ("#cc79a7", "s"),
}
INCHES_A_DOOR = 0.24


def _kind(result: Result) -> str:
    first_word = result.variant.partition(",")[0]
    if first_word in ("usual", "tenfold"):
        return "usual and tenfold"
    return first_word if first_word in STYLES else "other shapes and kinds"


def draw(sheet: Sheet, path: Path) -> None:
    results = [result for result in sheet.results.values() if result.ratio]
    interfaces = list(dict.fromkeys(result.interface for result in results))
    chart = Figure(figsize=(9, 1.6 + INCHES_A_DOOR * len(interfaces)), layout="constrained")
    axes = chart.subplots()
    for offset, (kind, (colour, marker)) in zip(np.linspace(-0.2, 0.2, len(STYLES)), STYLES.items(), strict=True):
        chosen = [result for result in results if _kind(result) == kind]
        ratios, places = (
            [result.ratio or 0 for result in chosen],
            [interfaces.index(row.interface) + offset for row in chosen],
        )
        axes.scatter(ratios, places, 22, colour, marker=marker, label=kind, alpha=0.85, linewidths=0, zorder=3)
    axes.set_xscale("log")
    axes.axvline(1, color="black", linewidth=1)
    axes.axvline(2, color="grey", linewidth=1, linestyle="--")
    left, right = axes.get_xlim()
    axes.axvspan(left, 1, color="#d55e00", alpha=0.07, linewidth=0)
    axes.set(xlim=(left, right), ylim=(len(interfaces) - 0.4, -0.6), title=sheet.machine)
    axes.set_xlabel("The fastest peer's time over ours (shaded: ours is slower; dashed: twice as fast)")
    axes.set_yticks(range(len(interfaces)), interfaces, fontsize=8)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}x"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(axis="x", top=True, labeltop=True)
    axes.grid(color="#e4e4e4", linewidth=0.6)
    chart.legend(loc="outside lower center", ncols=len(STYLES), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    chart.savefig(path, dpi=100)
