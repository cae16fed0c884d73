"""The `duly` command. Each subcommand parses, calls one operation and renders."""

import io
import sys

import typer

from duly import __version__
from duly.cli import evaluation, keys, loop, memories, operations, reviews, transfer
from duly.cli.render import clean
from duly.schema.errors import DulyError

app = typer.Typer(
    help="Memory for AI agents, in which a thumbs-down changes the next answer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (loop.app, memories.app, evaluation.app, transfer.app, operations.app):
    app.add_typer(commands)
app.add_typer(reviews.app, name="reviews")
app.add_typer(keys.app, name="keys")


def _version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(version: bool = typer.Option(False, "--version", callback=_version, help="Print the version.")) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # An export must not depend on the locale.
    try:
        app(prog_name="duly")
    except DulyError as error:
        sys.exit(clean(f"duly: {error.detail.replace('user_id is required', '--user is required')}"))
    except OSError as error:
        sys.exit(f"duly: {error.filename or 'error'}: {error.strerror}.")
    except UnicodeDecodeError:
        sys.exit("duly: A file is not UTF-8 text; save it as UTF-8.")
