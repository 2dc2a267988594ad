"""A Markdown page as its examples, inline code, links and anchors."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from markdown_it import MarkdownIt

NOT_RUN = re.compile(r"<!-- not run: \w.* -->")


@dataclass(frozen=True)
class Example:
    """A fenced block. `line` is that of its fence."""

    language: str
    code: str
    line: int
    runs: bool

    @property
    def commands(self):
        """The lines of a shell block, or the typed lines of a console's transcript."""
        lines = self.code.replace("\\\n", " ").splitlines()
        if self.language == "console":
            return [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        return [line for line in lines if shlex.split(line, comments=True)] if self.language == "sh" else []


class Page:
    def __init__(self, path):
        self.path = Path(path)
        self.text = self.path.read_text("utf-8")
        self._blocks = MarkdownIt("commonmark").enable("table").parse(self.text)
        self._spans = [span for block in self._blocks for span in block.children or ()]

    @cached_property
    def examples(self):
        return [
            Example(block.info, block.content, block.map[0] + 1, not (before and NOT_RUN.match(before.content)))
            for before, block in zip([None, *self._blocks], self._blocks, strict=False)
            if block.type in ("fence", "code_block")
        ]

    @cached_property
    def inline_code(self):
        return [span.content for span in self._spans if span.type == "code_inline"]

    @cached_property
    def code(self):
        return "\n".join([*self.inline_code, *(example.code for example in self.examples)])

    @cached_property
    def links(self):
        """Those within the repository, each as a path and an anchor."""
        targets = [span.attrs.get("href") or span.attrs.get("src") for span in self._spans]
        parts = [target.partition("#") for target in targets if target and "://" not in target]
        return [((self.path.parent / file if file else self.path).resolve(), anchor) for file, _, anchor in parts]

    @cached_property
    def anchors(self):
        """As GitHub names them."""
        seen, anchors = Counter(), set()
        for opening, heading in zip(self._blocks, self._blocks[1:], strict=False):
            if opening.type == "heading_open":
                words = "".join(span.content for span in heading.children).lower()
                name = re.sub(r"[^\w -]", "", words).replace(" ", "-")
                anchors.add(f"{name}-{seen[name]}" if seen[name] else name)
                seen[name] += 1
        return anchors

    def broken_links(self):
        return [
            f"{path}#{anchor}"
            for path, anchor in self.links
            if not path.exists() or (anchor and anchor not in _anchors_of(path))
        ]


@cache
def _anchors_of(path):
    return Page(path).anchors
