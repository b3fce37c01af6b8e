"""Algorithms with fixed parameters, by name: `(10+5)-uniform-GA`, `self-adaptive:mu=5`."""

from dataclasses import fields
from typing import Any, ClassVar

from dacenv.errors import InputError, letters, show, suggest
from dacenv.notation import parse_options

FORMS = "Names look like (1+1)EA>0, (10+5)-uniform-fGA or 1+1-RLS-3; `dacenv list` shows them all."
KINDS: list[type["Configuration"]] = []


class Configuration:
    NAME: ClassVar[str]  # What stands before the options, in one example at least.
    HELP: ClassVar[str]
    SHARES_POPULATION: ClassVar[bool] = True  # With GAs, as a member of a portfolio.
    ENVS: ClassVar[tuple[Any, ...]]  # Those that can run it alone, one for each family.

    def __init_subclass__(cls) -> None:
        if "NAME" in vars(cls):
            KINDS.append(cls)

    @property
    def name(self) -> str:
        return self.NAME

    def settings(self, given: dict[str, Any]) -> dict[str, Any]:
        """What, over the user's settings, leaves one of its `ENVS` with this as the only action."""
        return {"portfolio": [self]}

    @classmethod
    def named(cls, head: str, options: list[str]) -> Any:
        """The configuration of this kind with this name and these options, or else None."""
        if letters(head) != letters(cls.NAME):
            return None
        return cls(**parse_options(options, [field.name for field in fields(cls)]))  # type: ignore[arg-type]

    @classmethod
    def examples(cls) -> list[str]:
        return [cls.NAME]


def find_configuration(name: str) -> Configuration | None:
    """None if the part before the options names none. This never imports what a name says."""
    head, *options = name.split(":")
    return next(filter(None, (kind.named(head, options) for kind in KINDS)), None)


def example_names() -> list[str]:
    return [name for kind in KINDS for name in kind.examples()]


def parse_configuration(given: object) -> Any:
    found = find_configuration(given) if isinstance(given, str) else given
    if not isinstance(found, Configuration):
        hint = suggest(given, example_names(), FORMS)
        raise InputError(f"Unknown algorithm {show(given)}. {hint}")
    return found
