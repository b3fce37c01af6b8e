"""The `dacenv` command. Each subcommand imports what it needs only when it runs."""

import sys
import warnings

import typer

from dacenv.cli import evaluate, listing, report, study, train, tune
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
app.command()(study.study)
app.command()(train.train)
app.command()(tune.tune)
app.command()(report.report)
app.command()(report.export)


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
    try:
        app()
    except (InputError, OSError, FloatingPointError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
