"""Faults of one page, which need not stop the work on the others."""


class PageError(ValueError):
    """A page cannot be used. `problem` says why; the message also names the page, where that is known."""

    kind = "unusable"

    def __init__(self, cause: str, page: str | None = None) -> None:
        super().__init__(cause, page)
        self.cause, self.page = cause, page
        self.problem = f"{self.kind}: {cause}"

    def __str__(self) -> str:
        return self.problem if self.page is None else f"{self.page}: {self.problem}"


class UnreadablePageError(PageError):
    """A file is empty, damaged, too large or no image."""

    kind = "unreadable"


class RefusedError(UnreadablePageError):
    """A server lacks what was asked for, withholds it, or gives something else. Asking again would not help."""


class NoWritingError(PageError):
    """A page is blank, only noise, or too small to describe a hand."""

    kind = "no writing"


def is_unreadable(problem: str | None) -> bool:
    """Whether a page's `problem` lies with its file, and so may pass. A blank page stays blank."""
    return problem is not None and problem.startswith(UnreadablePageError.kind)
