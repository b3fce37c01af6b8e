"""The GA family, as a task."""

import abc
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.engine.compiler import records
from dacenv.engine.driver import Runs
from dacenv.engine.episode import UNLIMITED
from dacenv.errors import InputError
from dacenv.families import populations
from dacenv.families.ga import layout
from dacenv.families.ga.growth import GROWTH_RULES
from dacenv.families.ga.observations import FEEDBACK, OBSERVATIONS
from dacenv.families.ga.variation import CROSSOVERS, MUTATIONS, STANDARD
from dacenv.families.static.task import StaticTask
from dacenv.runtime.actions import Actions
from dacenv.runtime.task import Shapes

_MAX_EXPONENTS = 100


class GATask(StaticTask):
    FAMILY = "GA"
    OWN_ARRAYS = layout.Memory
    OBSERVATIONS = OBSERVATIONS
    MAIN_OBSERVATION = "current_fitness"

    @abc.abstractmethod
    def _define_actions(self) -> Actions:
        """Check the env's own settings."""

    @abc.abstractmethod
    def _configs(self, n: int) -> list[dict[str, Any]]: ...

    def _build(self) -> None:
        self._read_problems()
        self.actions = self._define_actions()
        self._check_config_count(len(self.distinct_sizes) * max(self.actions.choices))
        self.data = layout.GAData(*self._static_data(), *self._compile_configs())

    def _compile_configs(self) -> tuple[Any, Any]:
        """The configurations at each size, and a table per exponent of fast mutation."""
        exponents: dict[float, int] = {}
        tables = []
        for n in self.distinct_sizes:
            configs = self._configs(n)
            for config in configs:
                config["power_law"] = exponents.setdefault(config["beta"], len(exponents))
            tables.append(records(layout.CONFIG, configs))
        if len(exponents) > _MAX_EXPONENTS:
            raise InputError(f"A portfolio may hold {_MAX_EXPONENTS} different values of beta.")
        weights = np.zeros((len(exponents), max(1, self.distinct_sizes[-1] // 2) + 1))
        weights[:, 1:] = np.arange(1.0, weights.shape[1]) ** -np.array(list(exponents))[:, None]
        return np.stack(tables, dtype=layout.CONFIG), weights.cumsum(axis=1)

    def _shapes(self) -> Shapes:
        records = {"states": ((), layout.STATE), "configs": ((), layout.CONFIG)}
        own = populations.shapes(self.data.configs, self.distinct_sizes[-1])
        order = {"order": ((self.distinct_sizes[-1] * self._may_sweep(),), np.uint32)}
        makers = len(layout.MAKERS) * any(name in FEEDBACK for name in self.observations)
        outcomes = {"outcomes": ((makers, len(layout.OUTCOMES)), np.float64)}
        return self._with_books(records | own | order | outcomes)

    def _may_sweep(self) -> bool:
        return bool(self.data.configs["p_sweep"].any())

    def prepare(self, runs: Runs) -> None:
        populations.give_rows(runs)

    def _members(self, runs: Runs, which: slice) -> tuple[NDArray[np.uint64], NDArray[Any]]:
        states = runs.states[which]
        sizes = np.where(states["stage"] == layout.SAMPLING, states["cursor"], states["size"])
        return populations.parents(runs, which, sizes)

    def snapshot(self, runs: Runs, which: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
        adaptive = runs.configs["adaptation"][which] == layout.SELF_ADAPTIVE
        return (populations.with_mean_rates(runs, which, adaptive),)

    def trace_columns(self, episodes: NDArray[Any], *snapshots: NDArray[Any]) -> dict[str, Any]:
        (configs,), n = snapshots, self.sizes[episodes["problem"]]
        names: dict[str, Any] = {
            "mutation": MUTATIONS,
            "crossover": CROSSOVERS,
            "growth": GROWTH_RULES,
        }
        columns = {key: configs[key] for key in ("mu", "lam", "rate")}
        columns |= {
            key: np.array(list(values), object)[configs[key]] for key, values in names.items()
        }
        columns |= {key: configs[key] for key in ("p_crossover", "patience")}
        means = [each.mean(configs, n, self.data.power_laws) for each in MUTATIONS.values()]
        unused = {
            "rate": configs["mutation"] != STANDARD,
            "crossover": configs["p_crossover"] == 0,
            "patience": configs["patience"] == UNLIMITED,
        }
        columns |= {key: np.ma.array(columns[key], mask=mask) for key, mask in unused.items()}
        flips, swept = np.choose(configs["mutation"], means), configs["p_sweep"]
        columns["mean_flips"] = flips + swept * (1 - flips)
        return columns | ({"p_sweep": swept} if self._may_sweep() else {})

    def references(self) -> dict[str, dict[str, Any]]:
        on_leading_ones = all(each.reference == "F2" for each in self.problems)
        optimal = {"optimal": {"strengths": self.values.get("strengths")}}
        *others, last = super().references().items()
        return dict([*others, *(optimal.items() if on_leading_ones else ()), last])
