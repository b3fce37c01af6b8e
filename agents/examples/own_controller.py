"""Your own controller: a function, or a class with state.

From this folder the command line finds them too:

    dacenv compare own_controller:BackOff --env LeadingOnesRLS --n 32 --observations best_fitness
"""

import dacenv

STRENGTHS = [1, 2, 4, 8, 16, 32]  # LeadingOnesRLS's actions at n = 32.


def by_fitness(observation):
    """Flip four bits in the first quarter of the way, two in the second, and then one."""
    (progress,) = observation
    return STRENGTHS.index(4 if progress < 0.25 else 2 if progress < 0.5 else 1)


class BackOff:
    """Halve the strength after each step without progress. Every run gets its own instance."""

    def __init__(self):
        self.action, self.last_progress = STRENGTHS.index(4), None

    def __call__(self, observation):
        (progress,) = observation
        if progress == self.last_progress:
            self.action = max(self.action - 1, 0)
        self.last_progress = progress
        return self.action


if __name__ == "__main__":
    results = dacenv.compare(
        by_fitness,
        BackOff,
        "optimal",
        "random",
        env="LeadingOnesRLS",
        n=32,
        observations=["best_fitness"],
        interval=24,  # A step ends at an improvement, or after this many evaluations.
        runs=500,
    )
    for result in results:
        low, high = result.ert_interval()
        print(f"{result.controller}: ERT {result.ert:.0f} [{low:.0f}, {high:.0f}]")
