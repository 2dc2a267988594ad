"""Collections that count as large, judged by the answers that the same pages get as a small one."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import writerid_fast as wf
from tests.collection.test_questions import fill
from tests.test_pages import saved, scribble
from writerid_fast.cli import rows
from writerid_fast.collection import Query
from writerid_fast.collection.search import coded_space, codes, scan, space
from writerid_fast.ranking import rerank, rerank_cosines


@pytest.fixture
def both(collection, monkeypatch):
    """The same folder, opened as a small collection and as a large one."""
    monkeypatch.setattr("writerid_fast.ranking.MOST_PAGES_FITTED", 200)
    monkeypatch.setattr(codes, "FILES", codes.FILES[:2])
    monkeypatch.setattr(coded_space, "REFINED", 8)  # So that every step drops pages.

    def both():
        small, large = wf.Collection.open(collection.path), wf.Collection.open(collection.path)
        small.prepare()
        monkeypatch.setattr(space, "MOST_PAGES_EXACT", 1)
        assert large.state().is_large and not small.state().is_large
        return small, large

    return both


def assert_same_matches(one, other):
    assert [(m.page, m.duplicate) for m in one] == [(m.page, m.duplicate) for m in other]
    np.testing.assert_allclose([m.score for m in one], [m.score for m in other], atol=1e-4)


def test_search_and_identify_agree_with_the_exact_ones(collection, write, both):
    # One hand and one book are larger than any shortlist.
    fill(collection, write, {"a": [0] * 600, "b": [0, 0, 1], "c": [*range(1, 90)] * 4})
    small, large = both()
    queries = [*map(Query, "012", write(0, 1, 99)), "a/1", "c/5"]
    for options in {}, {"other_documents": True}:
        for exact, found in zip(small.search(queries, **options), large.search(queries, **options), strict=True):
            assert_same_matches(exact.matches, found.matches)
        for exact, found in zip(small.identify(queries[:3], **options), large.identify(queries[:3], **options)):
            assert_same_matches(*(sorted((c.match for c in a.candidates), key=str) for a in (exact, found)))
    assert [answer.writer for answer in large.identify(queries)] == ["hand 0", "hand 1", None, "hand 0", "hand 5"]
    assert len(large.search("a/1", 10**9)[0].matches) == len(large) - 1
    np.testing.assert_array_equal(large.vectors(whitened=True), small.vectors(whitened=True))


def test_identify_finds_the_few_labelled_pages_and_every_copy(collection, write, both):
    [query] = write(0)
    collection.add_vectors([f"unlabelled/{n}" for n in range(600)], write(*[0] * 600))
    collection.add_vectors([f"copy/{n}" for n in range(100)], np.tile(query, (100, 1)))
    fill(collection, write, {"a": [0, 1]})
    [answer] = both()[1].identify(Query("q", query))
    assert [candidate.writer for candidate in answer.candidates] == ["hand 0", "hand 1"]
    assert len(answer.duplicates) == 100


def test_groups_pairs_and_changes_agree_with_the_exact_ones(collection, write, both):
    books = {"a": [0] * 90 + [1] * 40, "b": [2] * 3, "c": [3, 3, 3, 1, 1], "d": [4], "e": [0] * 50}
    fill(collection, write, books | {f"f{hand}": [hand] * 2 for hand in range(5, 60)}, labelled=False)
    small, large = both()
    assert sorted(sorted(g.pages) for g in large.group()) == sorted(sorted(g.pages) for g in small.group())
    assert [change.after for change in large.hand_changes()] == [change.after for change in small.hand_changes()]
    pairs = large.document_pairs(None)
    assert {(pair.first, pair.second) for pair in pairs if pair.score > 0.5} == {("a", "c"), ("a", "e")}
    assert large.document_pairs(3) == pairs[:3]
    for exact, found in zip(small.document_pairs(2), pairs):
        assert found.score == pytest.approx(exact.score, abs=0.08)


def test_two_books_of_a_hand_join_though_each_page_is_nearest_to_its_own(collection, write, both, rng):
    books = write(0, 0).repeat(40, axis=0) * 0.6 + write(0) * 0.6 + rng.normal(size=(80, 768)) * 0.03
    collection.add_vectors([f"{n // 40}/{n}" for n in range(80)], books / np.linalg.norm(books, axis=1, keepdims=True))
    fill(collection, write, {"other": [*range(1, 99)] * 3}, labelled=False)
    assert [opened.group()[0].documents for opened in both()] == [["0", "1"]] * 2


def test_the_neighbours_are_found_once(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(space, "MOST_PAGES_EXACT", 1)
    collection, steps = wf.Collection.create(tmp_path / "bundled", device="cpu"), []
    vectors = rng.normal(size=(30, collection.dimensions))
    collection.add_vectors(list(map(str, range(30))), vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    groups = collection.group()
    assert collection.group(progress=lambda *step: steps.append(step)) == groups and not steps


def test_one_document_of_unrelated_pages(collection, write, both):
    fill(collection, write, {"a": range(20)}, labelled=False)
    large = both()[1]
    assert (len(large.group()), large.document_pairs()) == (20, [])


def test_files_copies_and_the_report(collection, scans, both, tmp_path):
    collection.add(scans)
    small, large = both()
    queries = [scans / "a/0.png", saved(tmp_path / "copy.jpg", scribble(4), quality=95), scribble(20)]
    found = large.search(queries)
    for exact, result in zip(small.search(queries), found, strict=True):
        assert_same_matches(exact.matches, result.matches)
    wf.write_report(tmp_path / "report.html", large, [found[1], *large.group()[:1]])
    assert "A copy of the query" in (tmp_path / "report.html").read_text()


def test_a_damaged_vector_is_refused_and_so_are_too_many_pages_to_group(collection, write, both, monkeypatch):
    fill(collection, write, {"a": [0, 0, 1]})
    large = both()[1]
    large.prepare()
    with closing(sqlite3.connect(collection.path / "catalogue.sqlite", isolation_level=None)) as database:
        database.execute("UPDATE vectors SET vector = zeroblob(length(vector)) WHERE page = 2")
    with pytest.raises(ValueError, match="damaged"):
        large.search("a/1")
    monkeypatch.setattr("writerid_fast.collection.questions.MOST_PAGES", 2)
    with pytest.raises(ValueError, match="up to 2 pages, but there are 3"):
        large.group()


@pytest.mark.parametrize("width", [7, 768, 12_800, 13_001])
def test_codes_keep_the_angles_at_any_width(rng, width):
    vectors = (rng.normal(size=(30, width)) * rng.random(width) ** 4 + 0.1).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    bits = np.unpackbits(codes.packed(codes.rotated(vectors)), axis=1)
    np.testing.assert_allclose(np.cos(np.pi * (bits[:, None] != bits).mean(axis=2)), vectors @ vectors.T, atol=0.06)


@pytest.mark.parametrize("numbers", [None, np.arange(0), np.arange(699, 0, -2)])
def test_distances_rank_as_the_products_of_the_rounded_vectors(rng, numbers):
    query, stored = rng.integers(0, 256, (3, 24), np.uint8), rng.integers(0, 256, (2, 700, 24), np.uint8)

    def rounded(planes):
        return sum((2.0 * np.unpackbits(plane, axis=-1) - 1) / 2**depth for depth, plane in enumerate(planes))

    products = (rounded(stored) @ rounded(query))[slice(None) if numbers is None else numbers]
    np.testing.assert_array_equal(scan.distances(query, stored, numbers), 16 * (1.5 * 1.75 * 192 - products))


def test_reranking_cosines_equals_reranking_the_vectors(write):
    vectors = write(*np.arange(50) % 7)[[0, *range(50)]].astype(np.float32)
    merged = rerank(vectors)
    np.testing.assert_allclose(rerank_cosines(vectors @ vectors.T), merged @ merged.T, atol=1e-5)


def test_a_long_table_keeps_its_columns_and_escapes(capsys):
    rows.print_table(("Group", "Page", "Writer"), [(n, f"p\x1b{n}", None) for n in range(3000)])
    lines = capsys.readouterr().out.splitlines()
    assert (len(lines), lines[0], lines[-1]) == (3001, " Group   Page", " 2999    p\\x1b2999")
