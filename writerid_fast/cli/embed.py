"""`writerid-fast embed`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from .options import Device, ModelFile, Threads
from .terminal import notices, progress_bars


def embed(
    files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help=".npy files of 32 x 32 patches.")],
    output: Annotated[Path, typer.Option("--output", "-o", file_okay=False, help="The folder to write into.")],
    model: ModelFile = None,
    shard: Annotated[str, typer.Option(metavar="i/n", help="Do share i of n, counting from 0.")] = "0/1",
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Turn patches into descriptors, or into page vectors where NAME.offsets.npy lies beside NAME.npy.

    If it is interrupted, the same command continues.
    """
    share = re.fullmatch(r"(\d+)/(\d+)", shard)
    if not share or int(share[1]) >= int(share[2]):
        raise typer.BadParameter(f"must be i/n with i from 0 to n - 1, not {shard!r}", param_hint="--shard")
    from ..model import load_model
    from ..shards import embed_files

    loaded = load_model(model, device, threads)
    with progress_bars() as progress:
        outputs = embed_files(loaded, files, output, shard=int(share[1]), n_shards=int(share[2]), progress=progress)
    for path in outputs:
        if path.exists():
            print(path)
        else:
            notices.print(f"{path} will appear when the other shards have run")
