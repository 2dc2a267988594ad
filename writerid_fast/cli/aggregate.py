"""`writerid-fast aggregate`."""

from pathlib import Path
from typing import Annotated

import typer

from .label_options import Encoding, LabelColumn, PageColumn, labels_option
from .options import Device, Seed, Threads, prepare_output
from .recipe_options import RecipeName, Settings, chosen_recipe
from .terminal import plain

_FORMS = "a folder with a .npy file for each page, or a .npz file with descriptors, offsets and pages"


def aggregate(
    descriptors: Annotated[Path, typer.Argument(exists=True, help=f"The pages to encode: {_FORMS}.")],
    train: Annotated[Path, typer.Option(exists=True, help="The pages to fit on, in either form.")],
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The .npz file to write.")],
    recipe: RecipeName = "paper",
    settings: Settings = None,
    train_labels: Annotated[str | None, labels_option("The training writers, to validate exemplar SVMs")] = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    seed: Seed = 0,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Turn your own local descriptors into page vectors, by a recipe's encoder, whitening and exemplar SVMs."""
    if output.suffix.lower() != ".npz" or output.resolve() in (descriptors.resolve(), train.resolve()):
        raise typer.BadParameter(f"must end in .npz and not be an input, unlike {output.name}", param_hint="--output")
    chosen = chosen_recipe(recipe, settings)
    from ..kernels.runtime.threads import limit
    from ..pages.labels import LabelSource
    from ..training.own_descriptors import DescriptorEncoder, read_descriptors

    prepare_output(output)
    training, pages = read_descriptors(train), read_descriptors(descriptors)
    source = LabelSource(train_labels, page_column, label_column, encoding=encoding, kind="writer")
    writers = None if train_labels is None else source.labels(list(training)).labels
    with limit(threads):
        encoder = DescriptorEncoder(chosen, seed, device).fit(list(training.values()), writers=writers)
        encoded = encoder.page_vectors(pages)
    encoded.save(output)
    print(plain(f"Wrote {output}: {len(encoded.pages)} pages, {len(encoded.left_out)} left out"))
