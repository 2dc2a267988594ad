from typer.testing import CliRunner

from writerid_fast.cli import app


def run(*arguments):
    """`writerid-fast` in this process."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
