"""The vectors of one state, read when they are needed, so that no reader holds up a writer for long."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .catalogue import Catalogue, Header, PageRow, Transaction

PAGES_AT_ONCE = 512
Numbers = Sequence[int] | np.ndarray


class CollectionChangedError(RuntimeError):
    """A page that an answer rests on was replaced or removed while the answer was worked out."""


class Stored:
    """What the catalogue held for `rows` at `header`. Pages that were added since do no harm."""

    def __init__(self, catalogue: Catalogue, header: Header, rows: list[PageRow]) -> None:
        self._catalogue, self._header, self._rows = catalogue, header, rows
        self.dimensions = header.dimensions
        self.hashes = [row.vector_hash or "" for row in rows]

    def __len__(self) -> int:
        return len(self._rows)

    def vectors(self, numbers: Numbers) -> np.ndarray:
        return self._read(Transaction.vectors, numbers)

    def halves(self, numbers: Numbers) -> np.ndarray:
        """Quicker than `vectors`, but not checked for damage."""
        return self._read(Transaction.halves, numbers)

    def sketches(self, numbers: Numbers) -> np.ndarray:
        return self._read(Transaction.sketches, numbers)

    def _read(self, read: Callable[[Transaction, list[str]], np.ndarray], numbers: Numbers) -> np.ndarray:
        names = [self._rows[number].name for number in numbers]
        with self._catalogue.reading() as transaction:
            if transaction.header != self._header and transaction.vector_hashes(names) != [
                self.hashes[number] for number in numbers
            ]:
                raise CollectionChangedError(f"pages of {self._catalogue.folder} changed while they were being read")
            return read(transaction, names)


def batches(numbers: Numbers) -> Iterator[np.ndarray]:
    """As many pages at a time as are safe to hold in memory."""
    for first in range(0, len(numbers), PAGES_AT_ONCE):
        yield np.asarray(numbers[first : first + PAGES_AT_ONCE])
