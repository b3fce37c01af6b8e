"""Options that several commands share. Environment settings are added to a command as one group."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from dacenv.notation import NUMBER

Runs = Annotated[int, typer.Option(help="Runs of each controller.")]
Seed = Annotated[int, typer.Option(help="The runs' seeds are hashed from this.")]
Workers = Annotated[int | None, typer.Option(help="Threads; by default one per core.")]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
EnvId = Annotated[str | None, typer.Option(help="An environment, such as GARate.")]
ResultsOut = Annotated[Path | None, typer.Option(help="Store the runs in this new folder.")]

_SETTINGS = {
    "problem": "F2, LeadingOnes, DSM-small or module:name.",
    "n": "Bits per string; 100 by default.",
    "instance": "The problem's instance; 1 by default.",
    "budget": "Evaluations per run.",
    "target": "The fitness at which a run ends.",
    "targets": "How many targets the ladder has, or the targets themselves.",
    "budget_set": "The budgets that AUC averages over: linear, log, or a list.",
    "minimise": "true if your own function is minimised.",
    "reward": "auc, auc_gap or evaluations.",
    "step_on": "improvement, interval or generation.",
    "interval": "Evaluations per step, such as 500 or 2n.",
    "max_switches": "How often the action may change.",
    "observations": "Names of observations.",
    "portfolio": "GASwitch, DSMSwitch: the algorithms to choose from.",
    "strengths": "LeadingOnesRLS: the numbers of flips to choose from.",
    "algorithm": "GARate: the GA whose rate is set.",
    "rates": "GARate, DSMRate: the rates to choose from.",
    "mu": "DSMRate: parents.",
    "lam": "DSMRate: offspring.",
    "elitist": "DSMRate: true or false.",
    "ties": "DSMRate: parents-first or offspring-first.",
    "selection": "DSMRate: comma or tournament.",
    "tournament_size": "DSMRate: offspring per tournament.",
    "stop_on_miss": "DSM: true ends a run at its first unsolved phase.",
}
_PANEL = "Environment settings (separate several values with commas)"


def _value(text: str) -> Any:
    if "," in text:
        return [_value(part) for part in text.split(",") if part.strip()]
    text = text.strip()
    if re.fullmatch(r"-?\d[\d_]{0,20}", text):
        return int(text.replace("_", ""))
    if re.fullmatch(f"-?{NUMBER}", text.lower()):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option per environment setting; it gets those used as `**settings`."""

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        texts = {key: given.pop(key) for key in _SETTINGS}
        command(**given, **{key: _value(text) for key, text in texts.items() if text is not None})

    own = [
        each
        for each in inspect.signature(command).parameters.values()
        if each.kind != each.VAR_KEYWORD
    ]
    added = [
        inspect.Parameter(
            key,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, typer.Option(help=text, rich_help_panel=_PANEL)],
        )
        for key, text in _SETTINGS.items()
    ]
    wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return wrapper
