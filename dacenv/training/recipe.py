"""Recipe files, and the agents that one asks for."""

import itertools
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from dacenv.agents.saved import Agent
from dacenv.envs.wrapping import Interface, interface
from dacenv.errors import InputError, about, as_list, one_of, show, suggest
from dacenv.problems import sets
from dacenv.runtime.registry import task_type
from dacenv.runtime.seeds import check_seed
from dacenv.toml_files import load_toml, place, placed
from dacenv.tracks.track import find_track
from dacenv.tracks.training import on_training_side
from dacenv.training.learner_options import DQNOptions, LearnerOptions, PPOOptions, SACOptions
from dacenv.training.search import SearchOptions
from dacenv.training.starting import start_of

MAX_AGENTS = 10_000  # In one command.
OBJECTIVES = ("ert", "best_fitness", "auc")
ALGORITHMS: dict[str, type[BaseModel]] = {
    "ppo": PPOOptions,
    "dqn": DQNOptions,
    "sac": SACOptions,
    "cma": SearchOptions,
}


def checked_seeds(given: Any) -> list[int]:
    return list(dict.fromkeys(map(check_seed, as_list("seeds", given, MAX_AGENTS))))


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid")

    algorithm: str
    env: str
    track: str | None = None
    start_from: str | None = None
    seeds: list[int] = [0]
    objective: str = "auc"
    for_each: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    wrappers: list[str] | str | None = None
    ppo: PPOOptions | None = None
    dqn: DQNOptions | None = None
    sac: SACOptions | None = None
    cma: SearchOptions | None = None

    @field_validator("algorithm")
    @classmethod
    def _known_algorithm(cls, given: str) -> str:
        return one_of("algorithm", given, ALGORITHMS)

    @field_validator("env")
    @classmethod
    def _known_env(cls, given: str) -> str:
        return task_type(given).env_id()

    @field_validator("track")
    @classmethod
    def _known_track(cls, given: str) -> str:
        return find_track(given).id

    @field_validator("objective")
    @classmethod
    def _known_objective(cls, given: str) -> str:
        return one_of("objective", given, OBJECTIVES)

    @field_validator("seeds", mode="before")
    @classmethod
    def _one_or_more_seeds(cls, given: Any) -> list[int]:
        return checked_seeds(given)

    @field_validator("for_each", mode="before")
    @classmethod
    def _dotted_keys(cls, given: Any) -> Any:
        """TOML reads `ppo.gamma` as a table, and only `"ppo.gamma"` as one key."""
        if not isinstance(given, dict):
            return given
        pairs: list[tuple[str, Any]] = []
        for key, value in given.items():
            is_table = isinstance(value, dict)
            pairs += [(f"{key}.{k}", v) for k, v in value.items()] if is_table else [(key, value)]
        if len(flat := dict(pairs)) < len(pairs):
            raise ValueError("for_each gives a key twice.")
        return flat

    @property
    def options(self) -> Any:
        return getattr(self, self.algorithm) or ALGORITHMS[self.algorithm]()

    def shared(self) -> dict[str, Any]:
        """What all its agents have in common, with every default written out."""
        common = self.model_dump(mode="json", include={"algorithm", "env", "objective", "settings"})
        later = ("wrappers", "track", "start_from")
        common |= {key: value for key in later if (value := getattr(self, key))}
        # An option that older folders lack is left out at its default, so that they still match.
        options = self.options
        unused = set(options.ADDED) - options.model_dump(exclude_defaults=True).keys()
        return common | {self.algorithm: options.model_dump(mode="json", exclude=unused)}


@dataclass(frozen=True)
class Trainee:
    """One agent to train. Its `recipe` has no `for_each`."""

    recipe: Recipe
    side: Interface
    seed: int
    subfolder: Path
    held_out: Interface | None = None  # The validation part of its instance set.
    start: Agent | None = None


def read_recipe(path: Path) -> Recipe:
    recipe = load_toml(path, Recipe)

    def refuse(location: tuple[str, ...], complaint: str) -> None:
        raise InputError(f"{place(path, location)}: {complaint}")

    for name in ALGORITHMS:
        if name != recipe.algorithm and getattr(recipe, name):
            refuse((name,), f"[{name}] does not apply, since the algorithm is {recipe.algorithm}.")
    for key in recipe.for_each.keys() & recipe.settings.keys():
        refuse(("settings", key), f"{key} is given in for_each too.")
    valid = [f"{recipe.algorithm}.{name}" for name in type(recipe.options).model_fields]
    for key, values in recipe.for_each.items():
        location = tuple(key.split("."))
        if not isinstance(values, list) or not values:
            refuse(("for_each", *location), f"for_each needs a list of at least 1 value for {key}.")
        option = f"{recipe.algorithm}.{key}"
        if option in valid and key not in task_type(recipe.env).SETTINGS:
            refuse(("for_each", key), f"{key} is an option of the learner. Write {option}.")
        if not _is_option(key):
            continue
        if key not in valid:
            refuse(("for_each", *location), f"unknown option {show(key)}. {suggest(key, valid)}")
        if location[1] in recipe.options.model_fields_set:
            refuse(location, f"{key} is given in for_each too.")
    if recipe.track:
        tables = {"settings": recipe.settings, "for_each": recipe.for_each}
        locations = {key: (table, key) for table, own in tables.items() for key in own}
        with placed(path, locations, ("track",)):
            own = on_training_side(find_track(recipe.track), task_type(recipe.env), **tables)
        recipe.settings, recipe.for_each = own
    return recipe


def trainees_of(recipe: Recipe, path: Path, seeds: list[int]) -> list[Trainee]:
    """Every agent of the recipe at `path`, checked before any is trained."""
    if (count := len(seeds) * math.prod(map(len, recipe.for_each.values()))) > MAX_AGENTS:
        raise InputError(f"{path} asks for {count:,} agents; the limit is {MAX_AGENTS:,}.")
    trainees, names = [], set()
    for values in itertools.product(*recipe.for_each.values()):
        varied = dict(zip(recipe.for_each, values, strict=True))
        name = "_".join(itertools.starmap(_folder_name, varied.items()))
        if name.casefold() in names:
            raise InputError(
                f"{place(path, ('for_each',))}: two entries would share the folder {show(name)}."
            )
        names.add(name.casefold())
        settings = {key: value for key, value in varied.items() if not _is_option(key)}
        changes = {"settings": recipe.settings | settings, "for_each": {}}
        own = recipe.model_copy(update=changes | {recipe.algorithm: _options(recipe, path, varied)})
        side, held_out = _interfaces(own, path, varied)
        for seed in seeds:
            subfolder, start = Path(name, f"seed-{seed}"), None
            if recipe.start_from is not None:
                with placed(path, {}, ("start_from",)):
                    start = start_of(recipe.start_from, subfolder, side, own.options)
            trainees.append(Trainee(own, side, seed, subfolder, held_out, start))
    return trainees


def _is_option(key: str) -> bool:
    """Whether this key of `for_each` names an option of the learner, and not a setting."""
    return "." in key


def _folder_name(key: str, value: Any) -> str:
    text = re.sub("^-", "minus", str(value)) if _is_option(key) else str(value)
    return f"{key}-" + "-".join(re.findall(r"[\w.+]+", text))[:60]


def _options(recipe: Recipe, path: Path, varied: dict[str, Any]) -> Any:
    """The learner's options, with those that `for_each` sets."""
    table = recipe.algorithm
    swept = {key.partition(".")[2]: value for key, value in varied.items() if _is_option(key)}
    try:
        options = ALGORITHMS[table](**recipe.options.model_dump(exclude_unset=True) | swept)
    except ValidationError as error:
        name, complaint = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        raise InputError(
            f"{place(path, ('for_each', table, name))}: {table}.{name} = {show(swept[name])}. "
            f"{complaint.removeprefix('Value error, ').rstrip('.')}."
        ) from error
    if isinstance(options, LearnerOptions):
        with placed(path, {name: ("for_each", table, name) for name in swept}, (table,)):
            options.check_together()
    return options


def _interfaces(
    recipe: Recipe, path: Path, varied: dict[str, Any]
) -> tuple[Interface, Interface | None]:
    """Where it trains, and where it is validated if its problems have a part for that."""
    tables = {key: "for_each" if key in varied else "settings" for key in recipe.settings}
    locations = {key: (table, key) for key, table in tables.items()}
    own = {key: (key,) for key in ("wrappers", "algorithm", "objective")}
    with placed(path, own | locations, ("settings",)):
        settings = dict(recipe.settings)
        wrappers = settings.pop("wrappers", recipe.wrappers)
        with about("problem"):
            parts = sets.parts_of(settings["problem"]) if "problem" in settings else {None: []}
        part = sets.TRAIN if None in parts else settings.setdefault("part", sets.TRAIN)
        if sets.part_named(part) != sets.TRAIN:
            raise InputError("A recipe trains on the train part.", "part")
        sides = [
            interface(task_type(recipe.env)(**settings | more), wrappers)
            for more in [{}, *[{"part": sets.VALIDATION}] * (sets.VALIDATION in parts)]
        ]
        for measure in (side.task.measure for side in sides):
            if recipe.objective not in measure.figures:
                valid = " or ".join(f'"{each}"' for each in measure.figures if each in OBJECTIVES)
                lacking = {"ert": "ERT"}.get(recipe.objective, "best fitness at a fixed budget")
                raise InputError(
                    f"These runs have no {lacking}. Use objective = {valid}.", "objective"
                )
        if isinstance(options := recipe.options, LearnerOptions):
            with about("algorithm"):
                options.check_suits(sides[0])
    return sides[0], sides[1] if len(sides) > 1 else None
