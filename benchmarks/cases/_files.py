"""Files of real pages for the pipeline's cases."""

import os
from pathlib import Path

from ..harness import Unavailable


def page_files(folder: str, count: int) -> list[Path]:
    """Evenly spread over a folder of the data's pages."""
    files = sorted(Path(os.environ.get("WRITERID_FAST_DATA", ""), "pages", folder).glob("*.*"))
    if len(files) < count:
        raise Unavailable(f"WRITERID_FAST_DATA has no pages/{folder} with {count} files")
    return files[:: len(files) // count][:count]
