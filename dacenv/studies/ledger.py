"""Which runs a results folder holds, and the rule that keeps unlike ones apart."""

import json
from collections import defaultdict

from dacenv.errors import InputError, show
from dacenv.studies.cells import Identity, Problem

_DIGESTS = ("controller content", "fitness function", "problems drawn from")


class ConflictError(InputError):
    """Two sets of runs that would look alike in a table, but were made differently."""


class Ledger:
    def __init__(self) -> None:
        self._terms: dict[Problem, str] = {}
        self._definitions: dict[tuple[str, Problem], str] = {}
        self._runs: defaultdict[tuple[str, Problem], list[range]] = defaultdict(list)

    def admit(self, identity: Identity) -> None:
        """Note the identity; raise if it contradicts an earlier one."""
        for problem, terms in identity.terms:
            where = "{} (n = {}, instance {})".format(*problem)
            key = identity.controller, problem
            _agree(f"runs on {where}", self._terms.setdefault(problem, terms), terms)
            _agree(
                f"runs of {identity.controller} on {where}",
                self._definitions.setdefault(key, identity.definition),
                identity.definition,
            )

    def record(self, identity: Identity, runs: range) -> None:
        merged: list[range] = []
        for each in sorted([*self._runs[identity.key], runs], key=lambda each: each.start):
            if merged and each.start <= merged[-1].stop:
                merged[-1] = range(merged[-1].start, max(merged[-1].stop, each.stop))
            else:
                merged.append(each)
        self._runs[identity.key] = merged

    def missing(self, identity: Identity, runs: int) -> list[range]:
        """Those of the first `runs` runs that are not recorded."""
        held = self._runs.get(identity.key, [])
        starts, stops = [0, *(each.stop for each in held)], [*(each.start for each in held), runs]
        gaps = (range(start, min(stop, runs)) for start, stop in zip(starts, stops, strict=True))
        return [gap for gap in gaps if gap]


def _agree(what: str, earlier_json: str, later_json: str) -> None:
    if earlier_json == later_json:
        return
    earlier, later = json.loads(earlier_json), json.loads(later_json)
    differing = [key for key in sorted(earlier | later) if earlier.get(key) != later.get(key)]
    if differing:
        key = min(differing, key=lambda key: (key != "env", key in _DIGESTS))
        if key in _DIGESTS:
            raise ConflictError(f"{what} that differ in the {key}")
        before, now = earlier.get(key, "unset"), later.get(key, "unset")
        if key == "targets" and isinstance(before, list) and isinstance(now, list):
            before, now = (f"{len(each)} from {each[0]} to {each[-1]}" for each in (before, now))
        raise ConflictError(f"{what} with {key} = {show(before)}, not {show(now)}")
