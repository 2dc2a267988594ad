"""Lays measurements out as one Markdown table."""

from collections.abc import Iterator

from .harness import Case, Contender, Measurement
from .limits import Limits

HEADER = ["Case", "Contender", "Time", "Ours is", "Target", "Agreement", "Peak memory", "Of the limit"]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{figure(seconds * 1e6)} µs"
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1e3)} ms"


def _time(case: Case, seconds: float) -> str:
    time = duration(seconds)
    return f"{time} ({figure(case.items[0] / seconds)} {case.items[1]}/s)" if case.items else time


def _target(target: float | None, ratio: float | None) -> str:
    if target is None:
        return ""
    return f"{target:.3g}x " + ("not measured" if ratio is None else "met" if ratio >= target else "MISSED")


def rows(name: str, case: Case, results: list[tuple[Contender, Measurement]], limits: Limits) -> Iterator[list[str]]:
    """Ours first, then the reference, then the peers from the fastest down."""
    ours = results[0][1].compares and results[0][1].seconds
    peers = sorted((pair for pair in results if pair[0] in case.peers), key=lambda pair: pair[1].seconds or 1e99)
    for position, (contender, result) in enumerate([pair for pair in results if pair not in peers] + peers):
        seconds, least = result.seconds, limits.least_seconds(case)
        ratio = seconds / ours if position and seconds and ours and result.compares else None
        yield [
            "" if position else f"{name}: {case.shape}",
            f"reference: {contender.name}" if contender is case.reference else contender.name,
            _time(case, seconds) if seconds else "",
            f"{figure(ratio)}x" if ratio else "",
            _target(contender.target, ratio),
            result.agreement,
            "" if result.peak_bytes is None else f"{result.peak_bytes / 1e6:,.0f} MB",
            f"{least / seconds:.0%}" if least and seconds else "",
        ]


def markdown(body: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(HEADER, *body)]
    lines = [HEADER, ["-" * width for width in widths], *body]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
