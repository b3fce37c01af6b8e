"""The `dacenv` command. Each subcommand imports what it needs only when it runs."""

import sys

import typer

from dacenv.cli import evaluate, listing
from dacenv.errors import InputError

app = typer.Typer(
    help="Environments, baselines and agents for dynamic algorithm configuration.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(listing.list_all)
app.command()(evaluate.evaluate)
app.command()(evaluate.compare)


def main() -> None:
    try:
        app()
    except (InputError, OSError, FloatingPointError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
