"""Scoring a policy on held-out seeds, to choose among those that training passes through."""

import numpy as np

from dacenv.envs.policies import Policy
from dacenv.envs.rollout import rollout
from dacenv.envs.seeds import derive_seeds
from dacenv.envs.task import Task


def validate(
    task: Task, policy: Policy, runs: int, seed: int, workers: int | None, device: str
) -> tuple[dict[str, float], int]:
    """The policy's scores, and the fitness evaluations that finding them took."""
    seeds = derive_seeds(seed, "validation", runs)
    episodes = rollout(task, policy, seeds, workers=workers, device=device).episodes
    scores = {"auc": float(episodes["auc"].mean()), "success": float(episodes["success"].mean())}
    if not task.DYNAMIC:
        spent, solved = (
            np.bincount(episodes["problem"], episodes[key]) for key in ("evaluations", "success")
        )
        # Half a success keeps an unsolved problem finite, so that the others still count.
        erts = (spent / np.maximum(solved, 0.5))[spent > 0]
        scores["ert"] = float(np.exp(np.log(erts).mean()))
    return scores, int(episodes["evaluations"].sum())


def merit(scores: dict[str, float], objective: str) -> tuple[float, ...]:
    """Larger is better. AUC breaks the tie between policies that never succeed."""
    return (-scores["ert"], scores["auc"]) if objective == "ert" else (scores["auc"],)
