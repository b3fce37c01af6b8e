"""CMA-ES over a family of policies."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dacenv.runtime.policies import Policy
from dacenv.training.search.curves import Curves, Vector
from dacenv.training.search.networks import Networks
from dacenv.training.search.scoring import Scorer

Family = Curves | Networks


class Evolution:
    """One run of CMA-ES, which can be taken further in portions."""

    def __init__(
        self, scorer: Scorer, family: Family, population: int, log: Callable[..., Any] | None
    ) -> None:
        self.scorer, self.family, self.log = scorer, family, log
        seed = int(scorer.rng.integers(2**31))
        self.optimiser = family.OPTIMISER(
            np.zeros(max(family.dimension, 2)), 1.0, population_size=population, seed=seed
        )
        self.means = [self.optimiser.mean.copy()]

    def _policy(self, vector: Vector) -> Policy:
        return self.family.policy(vector[: self.family.dimension])

    def advance(self, share: float, generations: int) -> None:
        scorer, goal = self.scorer, self.scorer.share + share
        for left in range(generations, 0, -1):
            if scorer.share >= goal:
                return
            vectors = [self.optimiser.ask() for _ in range(self.optimiser.population_size)]
            # The mean runs along only to be logged.
            members = [self._policy(vector) for vector in (self.means[-1], *vectors)]
            together = replace(
                members[0], weights=np.concatenate([each.weights for each in members])
            )
            tally = scorer.sample(together, (goal - scorer.share) / left)
            mean_loss, *losses = scorer.losses(tally)
            self.optimiser.tell(list(zip(vectors, losses, strict=True)))
            self.means.append(self.optimiser.mean.copy())
            scorer.leading(self.smoothed(3))
            if self.log:
                self.log(scorer.evaluations, {"search/loss": float(mean_loss)})

    def smoothed(self, generations: int, ago: int = 0) -> Policy:
        """The average of recent means, which is less noisy than the last."""
        stop = max(1, len(self.means) - ago)
        return self._policy(np.mean(self.means[max(0, stop - generations) : stop], axis=0))
