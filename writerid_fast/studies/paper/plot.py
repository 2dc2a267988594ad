"""Figure 3 of the paper."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from ...storage.atomic import replacing


def plot_classes(
    maps: Mapping[int, float], levels: Mapping[str, float], published: tuple[int, float] | None, path: Path
) -> None:
    """The mAP of each number of classes, beside the `levels` that other targets reach and the paper's own peak."""
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(maps), list(maps.values()), "o-", label="Clusters as targets")
    for (title, level), colour in zip(levels.items(), ("tab:orange", "tab:green"), strict=False):
        axes.axhline(level, color=colour, linestyle="--", label=title)
    if published:
        axes.plot(*published, "k*", markersize=10, label="The paper")
    axes.set(xscale="log", xlabel="Surrogate classes", ylabel="mAP (%)")
    axes.set_xticks(list(maps), [f"{count:,}" for count in maps], fontsize="small")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    with replacing(path) as unfinished:
        figure.savefig(unfinished, format="png", dpi=120)
