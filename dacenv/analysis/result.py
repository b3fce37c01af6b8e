"""The runs of one controller."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dacenv.analysis import measures
from dacenv.analysis.measures import Estimate

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Each array has one entry per run. `gym.make(env, **settings)` builds the environment used."""

    controller: str
    env: str
    settings: dict[str, Any]
    seeds: NDArray[np.int64]
    problems: NDArray[np.object_]
    sizes: NDArray[np.int64]
    instances: NDArray[np.int64]
    budgets: NDArray[np.int64]
    evaluations: NDArray[np.int64]
    success: NDArray[np.bool_]  # The final target was hit; on DSM, the last target is matched.
    auc: NDArray[np.float64]
    best_fitness: NDArray[np.float64]
    targets: NDArray[np.float64]  # [run, target]; no columns on DSM.
    # [run, target], infinite where not hit. On DSM [run, phase], counted from the phase's start.
    hitting_times: NDArray[np.float64]
    improvements: list[NDArray[Any]] | None = None  # Per run, (evaluation, fitness) records.

    def __len__(self) -> int:
        return len(self.seeds)

    @property
    def is_dsm(self) -> bool:
        return self.targets.shape[1] == 0

    @property
    def ert(self) -> float:
        return measures.ert(self.evaluations, self.success)

    @property
    def phases_solved(self) -> NDArray[np.float64]:
        """Each run's share of solved phases, or of targets hit."""
        counted = np.count_nonzero(~np.isnan(self.hitting_times), axis=1)
        return np.asarray(np.isfinite(self.hitting_times).sum(axis=1) / counted)

    def ert_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        return measures.ert_estimate(self.evaluations, self.success, confidence)[1:]

    def auc_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        return measures.mean_estimate(self.auc, confidence)[1:]

    def estimates(self) -> dict[str, Estimate]:
        """The measures that suit the problem, with 95% intervals."""
        shared = {
            "auc": measures.mean_estimate(self.auc),
            "success": measures.share_estimate(self.success),
        }
        if not self.is_dsm:
            return {"ert": measures.ert_estimate(self.evaluations, self.success)} | shared
        return shared | {
            "all_phases": measures.share_estimate(self.phases_solved == 1),
            "phases_solved": measures.mean_estimate(self.phases_solved),
        }

    def to_frame(self) -> "pl.DataFrame":
        """A Polars DataFrame with a row per run."""
        from dacenv.analysis.rows import to_frame

        return to_frame(self)

    def __repr__(self) -> str:
        main = f"tracks in {self.success.mean():.0%}" if self.is_dsm else f"ERT {self.ert:,.0f}"
        problems = ", ".join(dict.fromkeys(self.problems))
        figures = f"{len(self):,} runs, {main}, AUC {self.auc.mean():.4f}"
        return f"<{self.controller} on {problems}: {figures}>"


def standing(result: Result) -> tuple[float, float]:
    """Sorts the best first: by ERT, and on DSM or between equal ERTs, by AUC."""
    return 0 if result.is_dsm else result.ert, -result.auc.mean()
