"""The `[ppo]`, `[dqn]` and `[sac]` tables of a recipe. Reading them needs no torch."""

import json
from typing import Annotated, ClassVar, Literal, Self

from gymnasium import spaces
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from dacenv import limits
from dacenv.envs.wrapping import Interface
from dacenv.errors import InputError
from dacenv.runtime.policies import Policy

MAX_SAMPLES = 10_000_000  # Steps in one rollout, replay buffer or batch.
MAX_ACTIVATIONS = 2**27  # Units of the network times the rows that it takes at once.

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Samples = Annotated[int, Field(ge=1, le=MAX_SAMPLES)]


class LearnerOptions(BaseModel):
    """What the three algorithms share. Subclasses add keywords of SB3's own constructors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    NAME: ClassVar[str]
    SPACES: ClassVar[tuple[type, ...]]
    ADVICE: ClassVar[str] = ""
    ADDED: ClassVar[tuple[str, ...]] = ("evaluations",)  # Since release 0.1.0.

    steps: int = Field(1_000_000, ge=1, le=limits.MAX_BUDGET)
    evaluations: float | None = Field(None, ge=1)
    n_envs: int = Field(256, ge=1, le=limits.MAX_ENVS)
    layers: list[Annotated[int, Field(ge=1, le=1024)]] = Field([32, 32], max_length=8)
    activation: Literal["tanh", "relu"] = "tanh"
    learning_rate: float = Field(3e-3, gt=0, le=1)
    final_learning_rate: Share = 0.0
    normalise_observations: bool = True
    normalise_rewards: bool = True
    validations: int = Field(20, ge=1, le=100_000)
    validation_runs: int = Field(200, ge=1, le=limits.MAX_RUNS)
    gamma: Share = 0.99
    batch_size: Samples = 512

    @field_validator("*", mode="before")
    @classmethod
    def _no_flag_for_a_number(cls, given: object, info: ValidationInfo) -> object:
        name = str(info.field_name)
        if isinstance(given, bool) and cls.model_fields[name].annotation is not bool:
            raise ValueError(f"{name} cannot be true or false.")  # It would pass as 1 or 0.
        return given

    @model_validator(mode="after")
    def _evaluations_alone_bound_training(self) -> Self:
        if self.evaluations and "steps" not in self.model_fields_set:
            vars(self)["steps"] = limits.MAX_BUDGET  # It still counts as not given.
        return self

    def check_together(self) -> None:
        """Apart from reading the table, since `for_each` may still replace some of its values."""

    def own_keywords(self) -> dict[str, object]:
        ours = {*LearnerOptions.model_fields, "log_std_init", "informed_critic"}
        return self.model_dump(exclude=ours)

    def check_start(self, start: Policy) -> None:
        raise InputError(f"{self.NAME} cannot start from an agent, but ppo and cma can.")

    def check_suits(self, side: Interface) -> None:
        if not isinstance(side.action_space, self.SPACES):
            raise InputError(
                f"{self.NAME} needs {' or '.join(kind.__name__ for kind in self.SPACES)} actions, "
                f"but those of {side.task.env_id()} are {side.action_space}. {self.ADVICE}"
            )
        if not isinstance(side.observation_space, spaces.Box):
            raise InputError(
                f"A recipe needs Box observations, not {side.observation_space}. "
                "Add the wrapper gymnasium.wrappers:FlattenObservation."
            )
        rows, units = (
            max(self.batch_size, self.n_envs),
            sum(self.layers) + sum(side.actions.choices),
        )
        if rows * units > MAX_ACTIVATIONS:
            raise InputError(
                f"{rows:,} rows through {units:,} units pass the limit of {MAX_ACTIVATIONS:,} "
                "activations. Use smaller layers, batch_size or n_envs."
            )


class PPOOptions(LearnerOptions):
    NAME = "PPO"
    SPACES = (spaces.Discrete, spaces.MultiDiscrete, spaces.Box)
    ADDED = (*LearnerOptions.ADDED, "informed_critic", "use_sde")

    n_steps: Samples = 64
    batch_size: int = Field(2048, ge=2, le=MAX_SAMPLES)
    n_epochs: int = Field(2, ge=1, le=1000)
    gae_lambda: Share = 0.9
    clip_range: Positive = 0.2
    ent_coef: float = Field(0.0, ge=0)
    vf_coef: float = Field(0.5, ge=0)
    max_grad_norm: Positive = 0.5
    log_std_init: float = Field(-1.0, ge=-10, le=2)
    informed_critic: bool = False
    use_sde: bool = False

    def check_suits(self, side: Interface) -> None:
        super().check_suits(side)
        if self.informed_critic and side.wrappers:
            raise InputError("informed_critic does not go with wrappers.")

    def check_start(self, start: Policy) -> None:
        if start.head not in ("clip", "argmax"):
            raise InputError(f"PPO cannot go on from a network whose outputs {start.head}.")
        needed = {"layers": list(start.widths[:-1]), "activation": start.activation}
        for key, value in (needed | {"normalise_observations": bool(start.mean)}).items():
            if getattr(self, key) != value:
                raise InputError(f"To start from this agent, set {key} = {json.dumps(value)}.")

    def check_together(self) -> None:
        rollout = self.n_envs * self.n_steps
        if rollout > MAX_SAMPLES:
            raise InputError(
                f"n_envs × n_steps = {rollout:,} is above the limit, {MAX_SAMPLES:,}",
                "n_envs",
                "n_steps",
            )
        if rollout % self.batch_size:
            raise InputError(
                f"batch_size = {self.batch_size:,} must divide n_envs × n_steps = {rollout:,}",
                "batch_size",
                "n_envs",
                "n_steps",
            )


class ReplayOptions(LearnerOptions):
    buffer_size: Samples = 200_000
    learning_starts: int = Field(10_000, ge=0)
    train_freq: Samples = 1
    gradient_steps: Samples = 1
    n_steps: int = Field(1, ge=1, le=100)

    def check_together(self) -> None:
        if self.learning_starts >= self.steps:
            raise InputError(
                f"learning_starts = {self.learning_starts:,} must be below steps = {self.steps:,}",
                "learning_starts",
                "steps",
            )


class DQNOptions(ReplayOptions):
    NAME = "DQN"
    SPACES = (spaces.Discrete,)
    ADVICE = "Use ppo or cma; `rates`, or a list for a declared parameter, makes actions discrete."

    target_update_interval: int = Field(10_000, ge=1)
    exploration_fraction: float = Field(0.5, gt=0, le=1)
    exploration_final_eps: Share = 0.1


class SACOptions(ReplayOptions):
    NAME = "SAC"
    SPACES = (spaces.Box,)
    ADVICE = "Use ppo or cma; GARate and DSMRate without `rates` have continuous actions."

    tau: float = Field(0.02, gt=0, le=1)
    ent_coef: Annotated[float, Field(ge=0)] | Literal["auto"] = "auto"
    target_entropy: float = -1.0
