"""Tables in Markdown."""

from collections.abc import Iterable, Sequence


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(map(_plain, row))} |" for row in [header, ["---"] * len(header), *rows])


def _plain(cell: str) -> str:
    """A label must neither end its cell nor become HTML."""
    return " ".join(cell.split()).replace("|", "\\|").replace("<", "&lt;")
