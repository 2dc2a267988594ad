"""Groups of pages that share a hand. A run of pages in a book stays together, and so do a writer's pages."""

import numpy as np

from ...ranking.same_hand import probability
from ..answers import Group
from ..search.state import NONE, State
from .changes import runs_of
from .pairs import Pairs
from .partition import Partition, links_of, mean_evidence


def group_pages(state: State, pairs: Pairs, least: float, writers: np.ndarray) -> list[Group]:
    """Until no two groups have the `least` evidence for one hand. The largest group comes first."""
    pages = np.arange(len(writers))
    labels = np.where(writers == NONE, pages, len(pages) + writers)
    for run in (run for runs in runs_of(state, pairs, least, writers) for run in runs):
        labels[run] = labels[run].max()  # That of its writer, if it has one.
    start = Partition(labels)
    groups = pairs.grouped(start, np.unique(labels) >= len(pages), least)

    within = mean_evidence(Partition(pages), pages, groups, groups.labels, pairs.evidence)
    nearest = pairs.neighbours[:, 0]
    apart = 1 - probability(pairs.evidence(pages, nearest)) * (nearest != pages)
    shares = np.where(groups.sizes[groups.labels] > 1, probability(within), apart)
    found = []
    for members in np.split(np.lexsort((-within, groups.labels)), groups.starts[1:]):
        own, named = [state.pages[number] for number in members], members[writers[members] != NONE]
        writer = state.rows[named[0]].writer if len(named) else None
        documents = sorted({page.document for page in own})
        found.append(Group([page.name for page in own], documents, writer, shares[members].tolist()))
    return sorted(found, key=lambda group: (-len(group.pages), min(group.pages)))


def nearest_links(state: State, pairs: Pairs) -> list[tuple[str, str, float]]:
    first, second = np.unique(np.sort(links_of(pairs.neighbours), axis=0), axis=1)
    links = zip(first.tolist(), second.tolist(), probability(pairs.evidence(first, second)).tolist(), strict=True)
    return [(state.rows[one].name, state.rows[other].name, share) for one, other, share in links if one != other]
