"""`record`: a controller's runs as a Minari data set."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from dacenv import limits
from dacenv.agents.optimisers import Optimiser
from dacenv.envs.wrapping import Wrapped
from dacenv.errors import InputError, import_extra, whole_number
from dacenv.evaluation.controllers import find_controller
from dacenv.evaluation.evaluation import Evaluation
from dacenv.evaluation.playing import acting_in
from dacenv.runtime.batch import Batch, bytes_per_run
from dacenv.runtime.rollout import in_engine, steps
from dacenv.runtime.seeds import derive_seeds
from dacenv.tracks.track import find_track
from dacenv.tracks.training import on_training_side

_FIRST_BLOCK, _LARGEST_BLOCK, _BLOCK_BYTES = 16, 1024, 2**26
_STEP_BYTES = 512  # What Python adds to the arrays of a step.


def record(
    controller: Any,
    dataset: str,
    *,
    env: Any = None,
    wrappers: Any = None,
    track: str | None = None,
    runs: int = 100,
    seed: int = 0,
    progress: Callable[[int], object] | None = None,
    **settings: Any,
) -> Any:
    """Store `runs` episodes in Minari's local folder under the new id `dataset`, and load them.

    With a `track` they are runs of its training problems. Other keywords are those of `evaluate`,
    whose seeds these runs never share.
    """
    for module in ("minari", "h5py"):
        import_extra(module, "offline")
    from dacenv.evaluation.datasets import write_dataset

    runs, controller = whole_number("runs", runs, 1, limits.MAX_RUNS), find_controller(controller)
    if isinstance(controller, Optimiser):
        raise InputError(f"{controller.name} is an optimiser, and has no actions to record.")
    found = acting_in(env, controller, wrappers, settings)
    if track is not None:
        found = acting_in(env, controller, wrappers, _for_track(track, found, settings))
    seeds = derive_seeds(seed, "recording", runs)
    return write_dataset(dataset, found, _episodes(found, seeds, progress))


def _for_track(name: str, found: Evaluation, settings: dict[str, Any]) -> dict[str, Any]:
    """A learner must not see in the data what the track would refuse it."""
    track, task = find_track(name), found.task
    needed = task.observations if "observations" in settings else in_engine(found.acting).inputs
    track.check_observations(found.name, needed, task.OBSERVATIONS)
    allowed = [each for each in task.observations if track.allows(each, task.OBSERVATIONS)]
    shared, lists = on_training_side(track, type(task), settings | {"observations": allowed}, {})
    return shared | lists


class _Ends(gym.Wrapper[Any, Any, Any, Any]):
    """Notes how a run ends outside its wrappers, which no controller is shown."""

    def __init__(self, env: gym.Env[Any, Any], ends: dict[int, Any]) -> None:
        super().__init__(env)
        self._ends = ends

    def step(self, action: Any) -> Any:
        seen, _, terminated, truncated, _ = answer = self.env.step(action)
        if terminated or truncated:
            last = spaces.flatten(self.observation_space, seen)
            self._ends[self.get_wrapper_attr("run_slice").start] = last, terminated, truncated
        return answer


def _episodes(
    found: Evaluation, seeds: NDArray[np.int64], progress: Callable[[int], object] | None
) -> Iterator[Any]:
    task, side, policy, ends = found.task, found.side, in_engine(found.acting), dict[int, Any]()
    if isinstance(side, Wrapped):
        side.makers.append(functools.partial(_Ends, ends=ends))
    form, state_bytes = side.action_space, bytes_per_run(task, policy)
    size, run_bytes = _FIRST_BLOCK, state_bytes
    while count := min(len(seeds), size, max(1, _BLOCK_BYTES // run_bytes)):
        batch = Batch(task, count, policy)
        batch.queue(slice(None), seeds[:count])
        which, seen, actions, rewards = columns = _by_run(found, batch)
        actions = actions.astype(form.dtype).reshape(-1, *form.shape)
        infos, stops = batch.infos(batch.episodes), np.bincount(which).cumsum().tolist()
        for i, own in enumerate(map(slice, [0, *stops], stops)):
            last, terminated, truncated = ends.pop(i, None) or (
                batch.runs.observations[i],
                True,
                False,
            )
            is_last = np.arange(own.start, own.stop) == own.stop - 1
            arrays = {
                "observations": np.concatenate([seen[own], last[None]], dtype=np.float32),
                "actions": actions[own],
                "rewards": rewards[own],
                "terminations": is_last & terminated,
                "truncations": is_last & truncated,
            }
            yield arrays, {key: column[i] for key, column in infos.items()}
        if progress:
            progress(count)
        # The length of these episodes tells how many more fit at once.
        run_bytes = state_bytes + sum(each.nbytes for each in columns) // count
        seeds, size = seeds[count:], _LARGEST_BLOCK


def _by_run(found: Evaluation, batch: Batch) -> list[NDArray[Any]]:
    """The columns of all steps, one run after another."""
    taken, size = [], 0
    for step in steps(batch, batch.size, found.acting):
        taken.append(step)
        size += _STEP_BYTES + sum(each.nbytes for each in step)
        if 4 * size > limits.MAX_BATCH_BYTES:  # Sorting makes copies.
            raise InputError("These episodes are too long to record. Use a longer interval.")
    columns = list(map(np.concatenate, zip(*taken, strict=True)))
    order = columns[0].argsort(kind="stable")
    return [each[order] for each in columns]
