"""Reinforcement-learning environments for dynamic algorithm configuration."""

import importlib
from typing import TYPE_CHECKING, Any

import dacenv.envs.ga
import dacenv.envs.steering  # isort: split

import dacenv.envs.dsm  # noqa: F401
from dacenv import agents, baselines, families
from dacenv.agents.methods import Method
from dacenv.errors import InputError
from dacenv.evaluation.comparison import compare
from dacenv.evaluation.evaluation import evaluate
from dacenv.evaluation.playing import Player
from dacenv.families.declared.algorithm import Algorithm
from dacenv.families.declared.declarations import (
    Array,
    Choice,
    Convention,
    Integer,
    Number,
    Real,
    String,
    Strings,
    actions,
    observation,
    rule,
)
from dacenv.problems import custom, dsm, pbo
from dacenv.problems.lookup import instance_set, problem
from dacenv.references import import_modules_of
from dacenv.results.result import Result
from dacenv.version import RELEASE

if TYPE_CHECKING:
    from dacenv.analysis.remeasuring import remeasure
    from dacenv.analysis.report import write_report
    from dacenv.evaluation.contract import check_contract
    from dacenv.evaluation.recording import record
    from dacenv.evaluation.replaying import replay
    from dacenv.evaluation.traces import trace
    from dacenv.evaluation.tuning import tune
    from dacenv.iohprofiler.exporting import export_ioh
    from dacenv.iohprofiler.importing import read_ioh
    from dacenv.results.rows import to_frame
    from dacenv.results.store import load_results
    from dacenv.studies.runner import run_study
    from dacenv.studies.scoring import score
    from dacenv.training.training import train

__version__ = RELEASE
__all__ = [
    "Algorithm",
    "Array",
    "Choice",
    "Convention",
    "InputError",
    "Integer",
    "Method",
    "Number",
    "Player",
    "Real",
    "Result",
    "String",
    "Strings",
    "actions",
    "agents",
    "baselines",
    "check_contract",
    "compare",
    "custom",
    "dsm",
    "evaluate",
    "export_ioh",
    "instance_set",
    "load_results",
    "observation",
    "pbo",
    "problem",
    "read_ioh",
    "record",
    "remeasure",
    "replay",
    "rule",
    "run_study",
    "score",
    "to_frame",
    "trace",
    "train",
    "tune",
    "write_report",
]

# These import libraries that take a while, so they load on first use.
_LAZY = {
    "remeasure": "analysis.remeasuring",
    "write_report": "analysis.report",
    "check_contract": "evaluation.contract",
    "record": "evaluation.recording",
    "replay": "evaluation.replaying",
    "trace": "evaluation.traces",
    "export_ioh": "iohprofiler.exporting",
    "read_ioh": "iohprofiler.importing",
    "to_frame": "results.rows",
    "load_results": "results.store",
    "run_study": "studies.runner",
    "score": "studies.scoring",
    "train": "training.training",
    "tune": "evaluation.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'dacenv' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dacenv.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


import_modules_of(families.__name__)
