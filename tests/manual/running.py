"""Runs a page's examples in order, in this process and in the current folder."""

import glob
import shlex

from tests.command_line import run

from .checks import CHECKED_ONLY


def run_examples(page):
    """Returns what each command printed."""
    names, printed = {}, {}
    for example in page.examples:
        place = f"{page.path.name}:{example.line}"
        assert example.language in ("python", "sh", "console", "text"), f"{place}: the block needs a known language"
        if not example.runs:
            continue
        if example.language == "python":
            # The blank lines make a traceback name the page's own line.
            exec(compile("\n" * example.line + example.code, page.path, "exec"), names)  # noqa: S102
        for command in example.commands:
            if not any(pattern.search(command) for pattern in CHECKED_ONLY):
                printed[command] = _run_command(command, place)
    return printed


def _run_command(command, place):
    program, *words = shlex.split(command, comments=True)
    assert program == "writerid-fast", f"{place}: {program} cannot run here, so mark the block `not run`"
    arguments = [match for word in words for match in sorted(glob.glob(word)) or [word]]
    result = run(*arguments)
    assert result.exit_code == 0, f"{place}: {command}\n{result.stderr}"
    return result.output
