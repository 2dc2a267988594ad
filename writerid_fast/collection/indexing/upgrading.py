"""Encodes a collection's pages with another model, in a staging collection whose vectors then replace its own at once.

Until that one transaction the collection is as it was. After it, the staged model counts until it has been copied over.
"""

import os
import shutil
from contextlib import closing
from pathlib import Path

from ...model import Model
from ...progress import Progress
from ...storage.atomic import replacing, sweep
from ...storage.identity import is_untouched, stamp_of
from ..results import Added
from ..store.catalogue import MODEL, Catalogue, PageRow, Transaction
from ..store.measure import Measures
from ..store.regions import placed, replace_glosses
from ..store.sources import file_hash
from .adding import store_outcomes
from .placing import put_encoded
from .planning import Plan
from .workers.encoding import Encoded, ModelSetup
from .workers.local import LocalWorker

STAGING = "upgrade"
_CHANGED = "its file has changed since it was indexed"


def model_file(folder: Path, fingerprint: str) -> Path:
    """Where the collection's model lies."""
    return folder / STAGING / MODEL if _staged_model(folder) == fingerprint else folder / MODEL


def upgrade_pages(catalogue: Catalogue, model: Model, threads: int | None, progress: Progress) -> Added:
    """The caller is the sole writer."""
    _finish(catalogue)
    with catalogue.reading() as transaction:
        rows = transaction.pages()
        rectangles = [row for row in transaction.rows() if row.is_rectangle]
        if transaction.header.model == model.fingerprint:
            return Added(unchanged=[row.name for row in rows if not row.problem])
    rows = placed(rows + rectangles)  # Glosses are encoded with their pages.
    lost = {row.name: cause for row in rows if (cause := _why_lost(row))}
    # A page without writing has no vector to lose, so it may stay as it is.
    _require_none({row.name: lost[row.name] for row in rows if row.name in lost and not row.problem})
    rows = [row for row in rows if row.name not in lost]

    staging = _staging_for(model, catalogue.folder / STAGING)
    plan = Plan(to_encode=_not_staged(rows, staging))
    setup = ModelSetup(staging.folder / MODEL, model.fingerprint, model.device, model.threads or threads)
    local = LocalWorker(setup, lambda: model)
    with local.running(staging.folder), closing(local.encode(plan.to_encode)) as outcomes:
        store_outcomes(staging, plan, outcomes, _put_all, progress)
    _require_none({row.name: plan.added.left_out.get(row.name, _CHANGED) for row in _not_staged(rows, staging)})

    added = _take_over(catalogue, staging, rows)
    _finish(catalogue)
    return added


def _put_all(transaction: Transaction, finished: list[Encoded]) -> None:
    for page in finished:
        put_encoded(transaction, page)


def _why_lost(row: PageRow) -> str | None:
    if row.source is None:
        return "no file is known to hold it"
    if (now := stamp_of(row.source)).size is None:
        return f"{os.fsdecode(row.source)} is missing"
    if row.layout and not row.part_of and stamp_of(row.layout).size is None:
        return f"{os.fsdecode(row.layout)} is missing"
    if is_untouched(row.stamp, now) or (digest := file_hash(row.source)) == row.content_hash:
        return None
    return _CHANGED if digest else f"{os.fsdecode(row.source)} cannot be read"


def _require_none(causes: dict[str, str]) -> None:
    if causes:
        listed = "".join(f"\n  {repr(f'{name}: {cause}')[1:-1]}" for name, cause in causes.items())
        raise ValueError(
            f"the collection is unchanged, because {len(causes)} of its pages cannot be encoded again:{listed}\n"
            "Bring their files back, `index` them where they are now, or `remove` those pages"
        )


def _staged_model(folder: Path) -> str | None:
    try:
        with Catalogue(folder / STAGING).reading() as transaction:
            return transaction.header.model
    except (FileNotFoundError, ValueError):
        return None


def _staging_for(model: Model, folder: Path) -> Catalogue:
    staging = Catalogue(folder)
    if _staged_model(folder.parent) != model.fingerprint:
        _discard(staging)
        folder.mkdir()
        model.save(folder / MODEL)
        staging.create(model.fingerprint, model.dimensions)
    return staging


def _not_staged(rows: list[PageRow], staging: Catalogue) -> list[PageRow]:
    with staging.reading() as transaction:
        staged = {_what_was_encoded(row) for row in transaction.rows()}
    return [row for row in rows if _what_was_encoded(row) not in staged]


def _what_was_encoded(row: PageRow) -> tuple[object, ...]:
    return row.name, row.content_hash, row.frame, row.layout_version, row.box


def _take_over(catalogue: Catalogue, staging: Catalogue, rows: list[PageRow]) -> Added:
    added = Added()
    with catalogue.changing() as transaction, staging.reading() as staged:
        transaction.set_model(staged.header.model, staged.header.dimensions)

        def measures(row: PageRow) -> Measures:
            return Measures(staged.vectors([row.name])[0], row.strokes, staged.sketches([row.name])[0])

        for name in (row.name for row in rows):
            old, new = transaction.page_called(name), staged.page_called(name)
            if new.problem:
                added.left_out[name] = new.problem
                transaction.put(old._replace(problem=new.problem, strokes=None, vector_hash=None), None)
            else:
                added.encoded.append(name)
                transaction.put(old._replace(problem=None), measures(new))
            replace_glosses(
                transaction, name, [(row, measures(row)) for row in staged.regions_of(name) if row.own_name]
            )
    return added


def _finish(catalogue: Catalogue) -> None:
    """Moves in the staged model, if the catalogue already holds its vectors."""
    with catalogue.reading() as transaction:
        file, own = model_file(catalogue.folder, transaction.header.model), catalogue.folder / MODEL
    if file != own:
        sweep(own)
        with replacing(own) as unfinished:
            shutil.copyfile(file, unfinished)
    if file != own or _staged_model(catalogue.folder) is None:
        _discard(Catalogue(catalogue.folder / STAGING))


def _discard(staging: Catalogue) -> None:
    staging.file.unlink(missing_ok=True)  # First, since it vouches for the model beside it.
    if staging.folder.exists():
        shutil.rmtree(staging.folder)
