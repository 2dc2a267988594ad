"""Fit the calibration by maximum likelihood, on random collections of the calibrating half of the writers."""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from writerid_fast import Collection
from writerid_fast.collection.hands.calibration import Calibration
from writerid_fast.collection.hands.grouping import group_pages, same_hand
from writerid_fast.collection.hands.identify import CANDIDATES, probabilities, trust, writer_evidence
from writerid_fast.collection.search.queries import Queries, resolve
from writerid_fast.progress import silent

from .scores import rand_index
from .trials import PageSet, add, open_set, store, writer_of

# Writers drawn, and how often. Small collections give few answers each, so they are drawn more often.
SIZES = {3: 12, 6: 8, 15: 4, 40: 2, None: 2}
MOST_PAGES_A_WRITER = None, None, 1
UNKNOWN_SHARE = 1 / 3
LEVELS = np.arange(40, 85, 2) / 100
PENALTY = 1e-6


class Example(NamedTuple):
    features: np.ndarray
    strokes: float
    answer: int
    """The right candidate, or CANDIDATES for none of them."""


def calibrate(collection: Collection, sets: dict[str, PageSet], random: np.random.Generator) -> Calibration:
    halves = {name: pages.half(0).encoded for name, pages in sets.items()}
    examples: dict[bool, list[Example]] = defaultdict(list)
    agreement = np.zeros(len(LEVELS))
    for name, (n_writers, draws), most_pages in product(("test", "test-rescanned"), SIZES.items(), MOST_PAGES_A_WRITER):
        for _ in range(draws):
            stored, asked = open_set(halves[name], random, n_writers, most_pages)
            store(collection, stored)
            parts = halves["test-parts"].like(asked).queries if name == "test" else []
            examples[False] += _examples(collection, asked.queries + parts)
            if most_pages is None:
                agreement += len(stored) * _agreements(collection)
            examples[True] += _examples(collection, _with_strangers(collection, stored, asked))
    new_page, half_trust_strokes = _fit(examples[False])
    stored_page, _ = _fit(examples[True], half_trust_strokes)
    level = float(LEVELS[agreement.argmax()])
    return Calibration(collection.fingerprint, new_page, stored_page, half_trust_strokes, level)


def _with_strangers(collection: Collection, stored: PageSet, asked: PageSet) -> list[str]:
    """Add one page of each asked writer, so that some stored pages have no other of their hand."""
    added = asked[np.unique(asked.writers, return_index=True)[1]]
    add(collection, added)
    return added.names.tolist()


def _examples(collection: Collection, queries: Queries) -> list[Example]:
    state, examples = collection.state(searchable=True), []
    for probe in resolve(queries, None, state, lambda: collection.model, silent):
        evidence = writer_evidence(probe, state, other_documents=False)
        if evidence.pages:
            writers = [state.pages[number].writer for number in evidence.pages]
            answer = writers.index(writer_of(probe.name)) if writer_of(probe.name) in writers else CANDIDATES
            examples.append(Example(evidence.features, probe.strokes or 0, answer))
    return examples


def _fit(examples: list[Example], half_trust_strokes: float | None = None) -> tuple[list[float], float]:
    width = examples[0].features.shape[1]
    features, absent = np.zeros((len(examples), CANDIDATES, width)), np.full((len(examples), CANDIDATES), -np.inf)
    for row, example in enumerate(examples):
        features[row, : len(example.features)], absent[row, : len(example.features)] = example.features, 0
    strokes, answers = np.array([e.strokes for e in examples]), np.array([e.answer for e in examples])
    is_unknown = answers == CANDIDATES
    shares = np.where(is_unknown, UNKNOWN_SHARE / is_unknown.sum(), (1 - UNKNOWN_SHARE) / (~is_unknown).sum())
    truth = np.eye(CANDIDATES + 1)[answers]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, scale = parameters[:-1], trust(strokes, half_trust_strokes or np.exp(parameters[-1]))[:, None]
        logits = scale * (features @ weights)
        found = probabilities(logits + absent)
        errors = shares[:, None] * (found - truth)[:, :-1]
        by_weights = np.einsum("nc,ncf->f", errors * scale, features) + 2 * PENALTY * weights
        by_trust = 0 if half_trust_strokes else -(errors * logits * (1 - scale)).sum()
        surprise = -shares @ np.log((found * truth).sum(axis=1) + 1e-300)
        return surprise + PENALTY * weights @ weights, np.append(by_weights, by_trust)

    best = minimize(loss, np.append(np.zeros(width), np.log(100)), jac=True, method="BFGS").x
    return best[:-1].round(4).tolist(), half_trust_strokes or round(float(np.exp(best[-1])), 1)


def _agreements(collection: Collection) -> np.ndarray:
    """How well the groups fit the writers at each level. At level 1, a threshold of half a level stands for it."""
    pages, scores = collection.pages, same_hand(collection.vectors(), collection.state().space.whitening, 1)
    return np.array([rand_index(group_pages(pages, scores, level / 2)) for level in LEVELS])
