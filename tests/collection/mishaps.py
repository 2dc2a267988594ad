"""An archive of tiny pages, ways for work on it to go wrong, and the comparison with an undisturbed collection."""

import multiprocessing
import shutil
import sqlite3
from contextlib import closing

import numpy as np
from PIL import Image

from tests.test_pages import saved, scribble
from writerid_fast.cli import app
from writerid_fast.collection.store.catalogue import PageRow

# For a process's start: it dies on opening `fatal.png`, runs out of memory on `huge.png`, and cannot see `hidden.png`.
# Listing pages does not open files by a name in bytes, but hashing them for encoding does.
FAULTS = """
import os, sys

def fail(event, arguments):
    if event != "open" or isinstance(arguments[0], int):
        return
    name, encoding = os.path.basename(os.fsdecode(arguments[0])), sys._getframe(1).f_code.co_name == "file_digest"
    if name == "fatal-header.png" or (name == "fatal.png" and encoding):
        os.kill(os.getpid(), 9)
    if name == "huge.png" and encoding:
        raise MemoryError
    if name == "hidden.png":
        raise FileNotFoundError(2, "No such file or directory")

sys.addaudithook(fail)
"""


def small_page(seed):
    return scribble(seed, 80, 120)


def write_book(file, seeds):
    first, *others = (Image.fromarray(small_page(seed)) for seed in seeds)
    return saved(file, first, save_all=True, append_images=others)


def write_archive(folder, pages=16):
    """Also a book of three pages and a blank page."""
    for seed in range(pages):
        saved(folder / "ab"[seed % 2] / f"{seed // 2}.png", small_page(seed))
    write_book(folder / "a/book.tif", range(1000, 1003))
    saved(folder / "b/blank.png", np.full((80, 120), 255, np.uint8))
    return folder


def contents(folder):
    """Every stored fact by the page's name, read without the code under test."""
    if not (folder / "catalogue.sqlite").exists():
        return {}
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not database.execute("PRAGMA foreign_key_check").fetchall()
        select = f"SELECT {', '.join(PageRow._fields)}, sketch, vector FROM pages LEFT JOIN vectors ON page = id"
        return {row[0]: row for row in database.execute(select)}


def contents_of_copy(folder):
    """Reading a killed collection mends it, which is to be left to the code under test."""
    if not folder.exists():
        return {}
    return contents(shutil.copytree(folder, folder.with_name(f"{folder.name}-copy")))


def command(*arguments):
    """Run a command in this process, and return its exit code."""
    return app(list(map(str, arguments)), standalone_mode=False) or 0


def forked(function, *arguments):
    """The exit code of a copy of this process, which starts far sooner than a new one."""
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join(120)
    process.kill()
    return process.exitcode
