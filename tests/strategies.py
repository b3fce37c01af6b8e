"""Hypothesis strategies for algorithms."""

from hypothesis import strategies as st

from dacenv.baselines import GA, SelfAdaptiveEA, StaticEA
from dacenv.envs.levels import CROSSOVERS, GROWTH_RULES

rates = st.sampled_from([1e-12, "0.01/n", "1/n", 0.5]) | st.floats(1e-4, 0.5)


@st.composite
def gas(draw, n=100):
    strength = draw(
        st.fixed_dictionaries({"rate": rates})
        | st.fixed_dictionaries({"mutation": st.just("fast"), "beta": st.floats(0, 100)})
        | st.fixed_dictionaries({"mutation": st.just("exact"), "flips": st.integers(1, n)})
    )
    crossover = {"crossover": st.sampled_from(CROSSOVERS), "p_crossover": st.floats(0, 0.95)}
    return GA(
        draw(st.integers(1, 12)),
        draw(st.integers(1, 12)),
        growth=draw(st.sampled_from(GROWTH_RULES)),
        restart=draw(st.sampled_from([None, "0.5n"]) | st.integers(1, 50)),
        **strength,
        **draw(st.just({}) | st.fixed_dictionaries(crossover)),
    )


def trackers(mu):
    shared = {"mu": st.just(mu), "lam": st.integers(mu, 20)}
    return st.one_of(
        st.builds(StaticEA, st.just(mu), st.integers(1, 20), rates),
        st.builds(StaticEA, **shared, rate=rates, ties=st.just("offspring-first")),
        st.builds(
            StaticEA,
            **shared,
            rate=rates,
            elitist=st.just(False),
            selection=st.sampled_from(["comma", "tournament"]),
        ),
        st.builds(SelfAdaptiveEA, **shared, min_rate=rates, strict=st.just(False)),
    )
