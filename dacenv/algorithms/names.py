"""Algorithms by name: `(10+5)-uniform-GA`, `1+1-RLS-3`, `self-adaptive:mu=5:lam=30`."""

import re
from dataclasses import fields
from typing import Any, TypeAlias

from dacenv.algorithms.ga import GA, OPTIONS, PORTFOLIO, OneFifthEA
from dacenv.algorithms.trackers import SelfAdaptiveEA, StaticEA
from dacenv.errors import InputError, fold, letters, show, suggest
from dacenv.notation import parse_options

Algorithm: TypeAlias = GA | OneFifthEA | SelfAdaptiveEA | StaticEA

_NAMED: dict[str, Any] = {
    "one-fifth": OneFifthEA,
    "self-adaptive": SelfAdaptiveEA,
    "static-ea": StaticEA,
}
_GA = re.compile(
    r"(?P<open>\()?(?P<mu>\d{1,9})\+(?P<lam>\d{1,9})(?(open)\))-?"
    r"(?:(?P<crossover>uniform|one-?point|two-?point)-?)?"
    r"(?:ea>0|ea0|ea|ga|(?P<fast>fast-?ga|fga)|(?P<exact>rls)(?:-?(?P<flips>\d{1,9}))?)"
)
EXAMPLES = (*(ga.name for ga in PORTFOLIO), "(1+1)RLS-1", *_NAMED)


def find_algorithm(name: str) -> Algorithm | None:
    """The algorithm of this name, or None if the part before its options names none."""
    head, *options = fold(name).replace("_", "-").split(":")
    for known, kind in _NAMED.items():
        if letters(known) == letters(head):
            return kind(**parse_options(options, [field.name for field in fields(kind)]))
    if not (match := _GA.fullmatch(head)):
        return None
    return GA(
        int(match["mu"]),
        int(match["lam"]),
        "fast" if match["fast"] else "exact" if match["exact"] else "standard",
        match["crossover"] and re.sub("-?point", "-point", match["crossover"]),
        flips=int(match["flips"] or 1),
        **parse_options(options, OPTIONS),
    )


def parse_algorithm(given: object) -> Algorithm:
    algorithm = find_algorithm(given) if isinstance(given, str) else given
    if not isinstance(algorithm, Algorithm):
        raise InputError(f"Unknown algorithm {show(given)}. {suggest(given, EXAMPLES, FORMS)}")
    return algorithm


FORMS = "Names look like (1+1)EA>0, (10+5)-uniform-fGA or 1+1-RLS-3; `dacenv list` shows them all."
