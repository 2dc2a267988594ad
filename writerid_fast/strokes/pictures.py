"""The study's figures. They use no pyplot, so they need no display and leave the caller's figures alone."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from .components import Decomposition
from .experiments import SWEPT_METHODS, Experiment, Score

SHEET_COLUMNS = 11


def component_sheets(decompositions: Mapping[str, Decomposition]) -> Figure:
    """Every component at its own scale, strongest first: red adds ink, blue takes it away."""
    sheets = {name: _sheet(decomposition.images) for name, decomposition in decompositions.items()}
    height, width = next(iter(sheets.values())).shape
    figure = Figure((11, 11 * height / width + 0.7), layout="constrained")
    for axes, (name, sheet) in zip(figure.subplots(2, 2).flat, sheets.items(), strict=True):
        axes.set_facecolor("0.8")
        axes.imshow(sheet, cmap="bwr", vmin=-1, vmax=1, interpolation="nearest")
        axes.set(title=name, xticks=[], yticks=[])
    return figure


def rebuilt_character(characters: np.ndarray, decompositions: Mapping[str, Decomposition], index: int = 0) -> Figure:
    """One of the decomposed characters, from more and more of its strongest components."""
    total = len(next(iter(decompositions.values())).images)
    counts = [*(count for count in (1, 2, 4, 8, 16, 32) if count < total), total]
    titles = [*map(str, counts), "original"]
    figure = Figure((len(titles) + 1.5, len(decompositions) + 0.6), layout="constrained")
    figure.suptitle("A character from its strongest components")
    grid = figure.subplots(len(decompositions), len(titles), subplot_kw={"xticks": [], "yticks": []})
    for row, (name, decomposition) in zip(grid, decompositions.items(), strict=True):
        images = [*(decomposition.rebuild(index, count) for count in counts), characters[index]]
        for axes, image in zip(row, images, strict=True):
            axes.imshow(image, cmap="gray_r", vmin=0, vmax=1)
        row[0].set_ylabel(name.replace(", ", ",\n"), rotation=0, ha="right", va="center")
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, size="medium")
    return figure


def accuracy_curves(results: Mapping[Experiment, Sequence[Score]]) -> Figure:
    """Accuracy against component count, with one standard deviation over the draws."""
    figure = Figure((max(6, 2.6 * len(results)), 3.6), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for axes, (experiment, scores) in zip(panels, results.items(), strict=True):
        for method, marker in zip(SWEPT_METHODS, "osv^", strict=True):
            points = [(score.n_components, score.mean, score.spread) for score in scores if score.method == method]
            counts, means, spreads = zip(*points, strict=True)
            axes.errorbar(counts, means, spreads, marker=marker, markersize=4, capsize=2, label=method)
        axes.axhline(100 / experiment.n_classes, color="grey", linestyle=":", label="chance")
        axes.set(title=experiment.name, xlabel="components", xscale="log")
        axes.set_xticks(counts, map(str, counts))
        axes.minorticks_off()
    panels[0].set(ylabel="accuracy (%)", ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def _sheet(images: np.ndarray) -> np.ndarray:
    peaks = np.abs(images).max(axis=(1, 2), keepdims=True)
    rows = math.ceil(len(images) / SHEET_COLUMNS)
    gaps = ((0, rows * SHEET_COLUMNS - len(images)), (1, 1), (1, 1))
    tiles = np.pad(images / np.where(peaks > 0, peaks, 1), gaps, constant_values=np.nan)
    return np.block([list(row) for row in np.split(tiles, rows)])
