"""`evaluate`: many runs of one controller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv import limits
from dacenv.analysis.result import Result
from dacenv.envs.policies import Policy
from dacenv.envs.registry import SETTINGS, task_type
from dacenv.envs.rollout import Actor, rollout
from dacenv.envs.seeds import derive_seeds, run_seed
from dacenv.envs.task import Task
from dacenv.errors import InputError, check_keywords, flag, whole_number
from dacenv.problems.lookup import as_list
from dacenv.studies.controllers import find_controller


@dataclass(frozen=True)
class Evaluation:
    """A controller in its environment, checked and ready to run."""

    name: str
    task: Task
    acting: Policy | Actor

    @classmethod
    def of(cls, controller: Any, env: str | None = None, **settings: Any) -> "Evaluation":
        found = find_controller(controller)
        settings = {
            key: value for key, value in settings.items() if key != "problem" or value is not None
        }
        return cls(found.name, *found.prepare(None if env is None else task_type(env), settings))

    def run(
        self, seeds: NDArray[np.int64], *, log_improvements: bool = False, **how: Any
    ) -> Result:
        """One run per seed. `how` may hold `workers`, `device` and `progress`."""
        task = self.task
        if flag("log_improvements", log_improvements) and task.DYNAMIC:
            raise InputError(
                "DSM has no log of improvements; its hitting times hold each phase's course."
            )
        outcome = rollout(task, self.acting, seeds, log=log_improvements, **how)
        episodes, index = outcome.episodes, outcome.episodes["problem"]
        return Result(
            controller=self.name,
            env=task.env_id(),
            settings=task.settings(),
            seeds=seeds,
            problems=task.names[index],
            sizes=task.sizes[index],
            instances=task.instances[index],
            budgets=task.data.problems["budget"][index],
            targets=task.ladders[index],
            hitting_times=outcome.hitting_times,
            improvements=outcome.improvements,
            **{
                key: episodes[key].copy()
                for key in ("evaluations", "success", "auc", "best_fitness")
            },
        )


def evaluation_seeds(runs: int, seed: int, seeds: Sequence[int] | None = None) -> NDArray[np.int64]:
    if seeds is not None:
        return np.array(
            [run_seed(each) for each in as_list("seeds", seeds, limits.MAX_RUNS)], np.int64
        )
    return derive_seeds(seed, "evaluation", whole_number("runs", runs, 1, limits.MAX_RUNS))


def evaluate(
    controller: Any,
    problem: Any = None,
    *,
    env: str | None = None,
    runs: int = 100,
    seed: int = 0,
    seeds: Sequence[int] | None = None,
    workers: int | None = None,
    device: str = "cpu",
    client: Any = None,
    log_improvements: bool = False,
    progress: Callable[[int], object] | None = None,
    **settings: Any,
) -> Result:
    """Run `controller` `runs` times, on all cores unless `workers` says otherwise.

    The runs' seeds are hashed from `seed`; `seeds` replays given ones instead. `progress` is called
    with the number of runs that have just ended. With a Dask `client`, its workers make the runs.
    Other keywords go to the environment.
    """
    check_keywords("evaluate", settings, [*(evaluate.__kwdefaults__ or ()), *SETTINGS])
    evaluation = Evaluation.of(controller, env, problem=problem, **settings)
    chosen_seeds = evaluation_seeds(runs, seed, seeds)
    how: dict[str, Any] = {
        "workers": workers,
        "device": device,
        "log_improvements": log_improvements,
        "progress": progress,
    }
    if client is None:
        return evaluation.run(chosen_seeds, **how)
    from dacenv.studies.remote import run_remotely

    return run_remotely(evaluation, chosen_seeds, client, **how)
