"""Saved agents: a folder with `agent.json` and `weights.safetensors`. Loading runs no code."""

import functools
import hashlib
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from dacenv.agents.home import Home
from dacenv.agents.predicting import Predictor
from dacenv.baselines.controller import Controller, Plan, Request
from dacenv.envs.wrapping import Interface
from dacenv.errors import InputError, as_list, show
from dacenv.files import read_bytes, replacing
from dacenv.problems.lookup import from_first_format, is_ours
from dacenv.runtime.policies import Policy
from dacenv.runtime.registry import stored_task_type
from dacenv.runtime.settings import Role

FORMAT_VERSION = 2  # Format 1 had no wrappers.
DESCRIPTION, WEIGHTS = "agent.json", "weights.safetensors"


@dataclass(eq=False)
class Agent(Controller):
    """A compiled policy, with the environment and settings that it was trained for."""

    policy: Policy
    env: str
    settings: dict[str, Any]
    recipe: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)  # What training cost, and its seed.
    name: str = "agent"
    wrappers: tuple[str, ...] = ()  # The names of those through which it sees and acts.

    @classmethod
    def of(cls, policy: Policy, side: Interface, **about: Any) -> "Agent":
        policy.compile(side)
        return cls(
            policy, side.task.env_id(), side.task.settings(), wrappers=side.wrappers, **about
        )

    def prepare(self, request: Request) -> Plan:
        home = Home(stored_task_type(self.env, f"{self.name} was trained on"), self.settings)
        # Importing what a shared file names would run a stranger's code.
        trained_on = as_list("problem", self.settings.get("problem"))
        if "problem" not in request.settings and not all(map(is_ours, trained_on)):
            raise InputError(
                f"{self.name} was trained on {show(trained_on)}. Name the problem to run it on."
            )
        side = home.visit(request if self.wrappers else replace(request, wrappers=None), self.name)
        if side.wrappers != self.wrappers:
            raise InputError(
                f"{self.name} was trained through the wrappers {show(list(self.wrappers))}, "
                f"not {show(list(side.wrappers))}. Give them again, as wrappers.",
                "wrappers",
            )
        self.policy.compile(side)
        return Plan(side.task, side.acting(self.policy), self.policy.digest)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """As in Stable-Baselines3, for one observation or a batch. An agent is always greedy."""
        return self._predictor(observation), None

    @functools.cached_property
    def _predictor(self) -> Predictor:
        if self.wrappers:
            raise InputError(
                f"{self.name} was trained through the wrappers {show(list(self.wrappers))}. "
                "Give it and them to dacenv.Player."
            )
        kind = stored_task_type(self.env, f"{self.name} was trained on")
        kept = kind.having(Role.ACTIONS | Role.STEPS | Role.PROBLEM, self.settings)
        if not all(
            is_ours(e) and "file=" not in e for e in as_list("problem", kept.get("problem"))
        ):
            # Its code or file may not be here, and the env's usual problem has the same spaces.
            kept = kind.having(Role.ACTIONS | Role.STEPS, kept) | {"n": kept.get("n")}
        return Predictor(self.policy, Interface(kind(**kind.having(~Role.METHOD, kept))))

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        folder, policy = Path(folder), self.policy
        if (folder / DESCRIPTION).exists() and not overwrite:
            raise InputError(f"{folder} already holds an agent. Choose another folder.")
        weights = safetensors.numpy.save(
            {"weights": np.ascontiguousarray(policy.weights[0], np.float64)}
        )
        description = {
            "format_version": FORMAT_VERSION,
            "env": self.env,
            "observations": policy.inputs,
            "normalisation": {"mean": policy.mean, "scale": policy.scale, "clip": policy.clip},
            "policy": {
                key: getattr(policy, key) for key in ("kind", "widths", "activation", "head")
            },
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "settings": self.settings,
            "wrappers": self.wrappers,
            "recipe": self.recipe,
            "training": self.training,
        }
        # Both files are complete before either replaces an older one.
        with (
            replacing(folder / DESCRIPTION) as description_path,
            replacing(folder / WEIGHTS) as weights_path,
        ):
            description_path.write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")
            weights_path.write_bytes(weights)
        return folder


def load_agent(path: str | os.PathLike[str]) -> Agent:
    """The agent saved in this folder, or in the folder of this file."""
    from dacenv.agents.saved_schema import parse_description  # pydantic takes a while to import.

    path = Path(path)
    folder = path.parent if path.name in (DESCRIPTION, WEIGHTS) else path
    if not all(os.path.isfile(folder / name) for name in (DESCRIPTION, WEIGHTS)):
        advice = (
            " SB3's zip files hold pickles, which dacenv never loads."
            if path.suffix == ".zip"
            else ""
        )
        raise InputError(
            f"{path} is no saved agent: that is a folder with {DESCRIPTION} and {WEIGHTS}.{advice}"
        )
    saved = parse_description(folder / DESCRIPTION, FORMAT_VERSION)
    content = read_bytes(folder / WEIGHTS)
    try:
        if hashlib.sha256(content).hexdigest() != saved.weights_sha256:
            raise ValueError(f"its checksum is not the one in {DESCRIPTION}")
        weights = safetensors.numpy.load(content)["weights"].astype(np.float64).reshape(1, -1)
    except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder / WEIGHTS} is damaged: {error}.") from error
    policy = Policy(
        inputs=saved.observations,
        weights=weights,
        **dict(saved.policy),
        **dict(saved.normalisation),
    )
    if saved.format_version == 1 and "problem" in saved.settings:
        saved.settings["problem"] = from_first_format(saved.settings["problem"])
    about = saved.recipe, saved.training, str(path), saved.wrappers
    return Agent(policy, saved.env, saved.settings, *about)
