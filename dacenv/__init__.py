"""Reinforcement-learning environments for dynamic algorithm configuration."""

import importlib
from typing import TYPE_CHECKING, Any

from dacenv import agents, baselines
from dacenv.analysis.result import Result
from dacenv.envs.registry import register
from dacenv.errors import InputError
from dacenv.problems import custom, dsm, pbo
from dacenv.studies.comparison import compare
from dacenv.studies.evaluation import evaluate

if TYPE_CHECKING:
    from dacenv.analysis.rows import to_frame
    from dacenv.studies.traces import trace

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Result",
    "agents",
    "baselines",
    "compare",
    "custom",
    "dsm",
    "evaluate",
    "pbo",
    "to_frame",
    "trace",
]

# These import libraries that take a while, so they load on first use.
_LAZY = {
    "to_frame": "dacenv.analysis.rows",
    "trace": "dacenv.studies.traces",
    "run_study": "dacenv.studies.runner",
    "load_results": "dacenv.studies.store",
    "replay": "dacenv.studies.replaying",
    "read_ioh": "dacenv.studies.ioh_import",
    "export_ioh": "dacenv.studies.ioh_export",
    "write_report": "dacenv.analysis.report",
    "train": "dacenv.agents.training",
    "tune": "dacenv.studies.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'dacenv' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


register()
