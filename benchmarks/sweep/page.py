"""Writes the results into docs/sweep.md, below its heading "Results". The text above that is written by hand."""

from collections import defaultdict
from itertools import groupby
from pathlib import Path

from ..table import duration, figure
from .reasons import why_slower
from .results import Result, Sheet, Timing

HEADING = "## Results\n"
HEADER = ["Door", "Variant", "Input", "Ours", "Fastest peer", "Its time", "Ours is", "Agreement"]


def _time(timing: Timing) -> str:
    return timing.problem or duration(timing.seconds or 0)


def _ratio(result: Result) -> str:
    return "" if result.ratio is None else f"{figure(result.ratio)}x"


def line(result: Result) -> str:
    """For the terminal, with every peer."""
    peers = [
        f"{peer.name} {_time(peer)}" + ("" if peer.agrees or peer.problem else f" DISAGREES ({peer.agreement})")
        for peer in result.peers
    ]
    return f"{result.name:<52}{_ratio(result):>8}  " + "; ".join([f"ours {_time(result.ours)}", *peers])


def _cells(result: Result, is_first: bool) -> list[str]:
    cells = [f"`{result.interface}`" * is_first, result.variant, result.shape, _time(result.ours)]
    if (rival := result.rival) is None:
        words = [f"{peer.name}: {peer.problem or f'**disagrees**, {peer.agreement}'}" for peer in result.peers]
        return [*cells, "none", "", "", "; ".join(words)]
    ratio = f"**{_ratio(result)}**" if (result.ratio or 1) < 1 else _ratio(result)
    return [*cells, rival.name, _time(rival), ratio, rival.agreement]


def _table(header: list[str], body: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *body])


def _reasons(sheet: Sheet) -> str:
    """Every slower row, beside those that share its reason."""
    slower = defaultdict(list)
    for result in sheet.results.values():
        if (result.ratio or 1) < 1:
            slower[why_slower(result, sheet.device)].append(result)
    body = [[_names(results), why] for why, results in slower.items()]
    return _table(["Slower rows", "Why"], body) + "\n" if body else ""


def _names(results: list[Result]) -> str:
    interfaces = groupby(results, lambda result: result.interface)
    return ", ".join(
        f"`{interface}` ({'; '.join(result.variant for result in same)})" for interface, same in interfaces
    )


def _section(sheet: Sheet, image: Path) -> str:
    results = list(sheet.results.values())
    ratios = [result.ratio for result in results if result.ratio]
    interfaces = [None, *(result.interface for result in results)]
    body = [_cells(result, result.interface != before) for result, before in zip(results, interfaces, strict=False)]
    return (
        f"### {sheet.machine}\n\n{sheet.software}.\n\n"
        f"Of {len(ratios)} rows with a peer, ours is at least twice as fast in {sum(r >= 2 for r in ratios)}, "
        f"and slower in {sum(r < 1 for r in ratios)}, which are in **bold**.\n\n"
        f"![Each row's speed relative to its fastest peer]({image.as_posix()})\n\n"
        f"{_reasons(sheet)}{_table(HEADER, body)}"
    )


def write(sheets: list[Sheet], docs: Path) -> None:
    from .chart import draw

    sections = []
    for sheet in sheets:
        image = Path("images", f"sweep-{sheet.path(docs).stem}.png")
        draw(sheet, docs / image)
        sections.append(_section(sheet, image))
    page = docs / "sweep.md"
    method = page.read_text().partition(HEADING)[0] if page.exists() else ""
    page.write_text("\n".join([method + HEADING, *sections]))
