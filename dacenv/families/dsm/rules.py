"""Hand-made controllers of a tracker. Each gives the next rate, from the step just ended."""

import math

from dacenv.engine.mutation import one_fifth_rule
from dacenv.families.dsm.layout import Run

SURVIVAL_GAIN, SURVIVAL_AIM = 2.0, 0.37


def survival_rule(run: Run) -> float:
    """DSM: steers the share of offspring that keep their fitness"""
    if run.state.at_risk == 0:
        return run.config.rate
    surplus = run.state.kept / run.state.at_risk - SURVIVAL_AIM
    return max(run.config.rate * math.exp(SURVIVAL_GAIN * surplus), run.config.min_rate)


def one_fifth(run: Run) -> float:
    """The success-based rate rule"""
    if run.episode.steps == 0:
        return run.config.rate
    return one_fifth_rule(run.config.rate, run.state.improved > 0, run.config.min_rate)


def oracle(run: Run) -> float:
    """DSM: rate 1/length, told the target's length"""
    return 1 / run.state.length


RULES = {"survival-rule": survival_rule, "one-fifth": one_fifth, "oracle": oracle}
