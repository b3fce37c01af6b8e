"""Training one policy with PPO, DQN or SAC from Stable-Baselines3."""

import contextlib
import math
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize

from dacenv.agents.exporting import ACTIVATIONS, acting_modules, compiled_policy
from dacenv.agents.sb3_env import SB3VecEnv, WrappedVecEnv
from dacenv.envs.wrapping import Interface, Wrapped
from dacenv.errors import InputError
from dacenv.runtime.policies import Policy
from dacenv.runtime.seeds import derive_seeds
from dacenv.training import curve
from dacenv.training.checkpoints import Record, load_checkpoint, save_checkpoint
from dacenv.training.informing import CRITIC_LAYERS, NamingProblems, blindfold
from dacenv.training.learner_options import LearnerOptions, PPOOptions, ReplayOptions
from dacenv.training.sameness import check_validation
from dacenv.training.validation import merit, validate

_ONE_LEARNER = threading.Lock()
_SETTLED = 1e18  # After so many observations, new ones no longer move the normalisation.


@contextlib.contextmanager
def _alone_on_one_thread() -> Iterator[None]:
    """SB3 draws from global generators, and networks this small gain nothing from threads."""
    with _ONE_LEARNER:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


@contextlib.contextmanager
def _naming_divergence(model: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if all(weights.isfinite().all() for weights in model.policy.parameters()):
            raise
        raise InputError(
            f"Training diverged within {model.num_timesteps:,} steps. Lower learning_rate."
        ) from error


def _seed_from(model: Any, seed: int) -> None:
    """Seed the learner and its envs by the steps taken, so that a resumed run meets new runs."""
    (own,) = derive_seeds(seed, "learner", 1, model.num_timesteps).tolist()
    model.set_random_seed(own % 2**32)  # NumPy's global generator takes no more.
    model.env.seed(own)


def build_model(side: Interface, options: LearnerOptions, seed: int, workers: int | None) -> Any:
    options.check_suits(side)
    informed, count = isinstance(options, PPOOptions) and options.informed_critic, options.n_envs
    task = side.task.observing(*side.task.OBSERVATIONS) if informed else side.task
    envs: Any = (
        WrappedVecEnv(side, count, None)
        if isinstance(side, Wrapped)
        else SB3VecEnv(type(task), count, None, False, workers=workers, **task.keywords())
    )
    normalised = VecNormalize(
        NamingProblems(envs) if informed else envs,
        norm_obs=options.normalise_observations,
        norm_reward=options.normalise_rewards,
        clip_reward=math.inf,  # Clipping would forgive the rare long wait that ERT counts in full.
        gamma=options.gamma,
        epsilon=1e-12,  # One step's reward can be a millionth.
    )
    layers = {"pi": options.layers, "vf": CRITIC_LAYERS} if informed else options.layers
    network: dict[str, Any] = {"net_arch": layers, "activation_fn": ACTIVATIONS[options.activation]}
    if isinstance(options, PPOOptions):
        network["log_std_init"] = options.log_std_init
    model = getattr(stable_baselines3, options.NAME)(
        "MlpPolicy",
        normalised,
        learning_rate=LinearSchedule(options.learning_rate, options.final_learning_rate, 1.0),
        gamma=options.gamma,
        batch_size=options.batch_size,
        policy_kwargs=network,
        seed=int(derive_seeds(seed, "weights", 1)[0] % 2**32),
        device="cpu",
        **options.own_keywords(),
    )
    model.set_logger(Logger(None, []))
    if informed:
        blindfold(acting_modules(model.policy)[0], len(side.observations))
    return model


def _take_over(model: Any, start: Policy) -> None:
    """Make `start` the model's greedy policy. The critic begins untrained."""
    layers = zip(acting_modules(model.policy)[::2], start.layers, strict=True)
    for layer, (matrix, biases) in layers:
        layer.weight.data[:, : matrix.shape[1]] = torch.tensor(matrix)
        layer.bias.data[:] = torch.tensor(biases)
    if seen := len(start.mean):
        moments = model.env.obs_rms
        moments.mean[:seen], moments.var[:seen] = start.mean, np.square(start.scale)
        moments.count = _SETTLED


class _FinishedError(Exception):
    """Ends SB3's loop after an update. Its own way to stop would waste the last rollout."""


class _Milestones(BaseCallback):
    """Calls `reached` after the update that completes each of the equal parts of training.

    The parts, and SB3's schedules, follow steps or the evaluations `spent`, whichever is ahead.
    """

    def __init__(
        self,
        options: LearnerOptions,
        spent: Callable[[], int],
        reached: Callable[[], None],
        progress: Callable[[float], object] | None,
    ) -> None:
        super().__init__()
        self.options, self.spent, self.reached, self.progress = options, spent, reached, progress

    def _done(self, parts: int = 1) -> float:
        done, bound = (
            self.model.num_timesteps * parts / self.options.steps,
            self.options.evaluations,
        )
        return max(done, self.spent() * parts / bound) if bound else done

    def _follow_the_bound(self, *_steps: int) -> None:
        self.model._current_progress_remaining = max(1 - self._done(), 0)

    def _on_training_start(self) -> None:
        self.passed = int(self._done(self.options.validations))
        self.model._update_current_progress_remaining = self._follow_the_bound  # type: ignore[assignment,method-assign]

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps and self._done() >= 1:
            self.reached()
            raise _FinishedError
        if (parts := int(self._done(self.options.validations))) > self.passed:
            self.passed = parts
            self.reached()
        if self.progress:
            self.progress(self._done())

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self.reached()


def _learner_scalars(model: Any) -> dict[str, float]:
    scalars = {key: float(value) for key, value in model.logger.name_to_value.items()}
    if episodes := model.ep_info_buffer:
        scalars["rollout/ep_rew_mean"] = statistics.fmean(each["r"] for each in episodes)
        scalars["rollout/ep_len_mean"] = statistics.fmean(each["l"] for each in episodes)
    return scalars


@_alone_on_one_thread()
def learn(
    side: Interface,
    options: LearnerOptions,
    *,
    seed: int,
    objective: str,
    held_out: Interface | None = None,
    start: Policy | None = None,
    workers: int | None = None,
    device: str = "cpu",
    checkpoint: Path | None = None,
    progress: Callable[[float], object] | None = None,
    log: Callable[[int, dict[str, float]], object] | None = None,
) -> tuple[Policy, dict[str, Any]]:
    """The policy that did best on held-out seeds, in `held_out` if given, and what training cost.

    It resumes from `checkpoint` if that exists. `progress` gets the share done, and `log` the
    fitness evaluations spent and some scalars.
    """
    model, judging = build_model(side, options, seed, workers), held_out or side
    if start is not None:
        _take_over(model, start)
    record = load_checkpoint(checkpoint, model) if checkpoint and checkpoint.exists() else Record()
    if checkpoint and record.best:
        about = {"validation": record.best_scores, "validation_runs": options.validation_runs}
        check_validation(judging, record.best, about | {"seed": seed}, checkpoint)
    _seed_from(model, seed)
    earlier, origin = record.evaluations, time.process_time() - record.cpu_seconds

    def trained_on() -> int:
        return int(earlier + model.env.unwrapped.evaluations)

    def take_stock() -> None:
        began = time.process_time() - origin
        policy = compiled_policy(model, side, model.env)
        scores, spent = validate(judging, policy, options.validation_runs, seed, workers, device)
        best = record.best_scores
        if best is None or merit(scores, objective) >= merit(best, objective):
            record.best, record.best_scores = policy, scores
            record.best_at_step = model.num_timesteps
        record.evaluations = trained_on()
        record.validation_evaluations += spent
        record.cpu_seconds = time.process_time() - origin
        seconds = None
        if record.validation_seconds is not None:
            seconds = began - record.validation_seconds
            record.validation_seconds += record.cpu_seconds - began
        curve.extend(record.curve, record.evaluations, seconds, scores)
        if checkpoint:
            save_checkpoint(checkpoint, model, record)
        if log:
            log(
                record.evaluations + record.validation_evaluations,
                {f"validation/{key}": value for key, value in scores.items()}
                | {"cost/steps": model.num_timesteps, "cost/cpu_seconds": record.cpu_seconds}
                | _learner_scalars(model),
            )

    remaining = options.steps - model.num_timesteps
    if remaining > 0 and earlier < (options.evaluations or math.inf):
        milestones = _Milestones(options, trained_on, take_stock, progress)
        with _naming_divergence(model), contextlib.suppress(_FinishedError):
            model.learn(remaining, milestones, log_interval=None, reset_num_timesteps=False)
    if isinstance(options, ReplayOptions) and model.num_timesteps <= options.learning_starts:
        raise InputError(
            f"The evaluations ran out after {model.num_timesteps:,} steps, before any learning. "
            f"Raise evaluations, or lower learning_starts = {options.learning_starts:,}."
        )
    assert record.best is not None
    return record.best, {
        "steps": model.num_timesteps,
        "evaluations": record.evaluations + record.validation_evaluations,
        "validation_evaluations": record.validation_evaluations,
        "cpu_seconds": round(record.cpu_seconds, 2),
        "best_at_step": record.best_at_step,
        "validation": record.best_scores,
        **curve.stored(record.curve, options.validation_runs, held_out is not None),
    }
