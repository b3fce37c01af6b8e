"""A run as text or as an image: its population, best first, under a summary."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.engine.ga.layout import SAMPLING
from dacenv.envs.batch import Batch
from dacenv.errors import one_of
from dacenv.problems.static import unpack

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 10}

_ZERO, _ONE, _WRONG, _FREE = range(4)
_CHARACTERS = np.array(list("01x."))
_COLOURS = np.array([(236, 240, 244), (38, 70, 110), (214, 69, 51), (200, 204, 208)], np.uint8)
_GREEN, _WHITE = (42, 157, 110), (255, 255, 255)
_TEXT_ROWS, _TEXT_COLUMNS = 12, 128
_HEIGHT, _WIDTH, _BAR = 256, 512, 16


def check_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, METADATA["render_modes"])


def _population(
    batch: Batch, i: int, size: int, bits: int
) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    members = np.sort(batch.runs.members[i, :size], order=["fitness", "priority"])[::-1][:_HEIGHT]
    return members["fitness"], unpack(batch.runs.strings[i, members["row"]], bits)


def _ga_view(batch: Batch, i: int) -> tuple[str, list[str], NDArray[np.uint8]]:
    episode, state = batch.episodes[i], batch.runs.states[i]
    problem = batch.task.problems[episode["problem"]]
    sampling = state["stage"] == SAMPLING
    fitness, cells = _population(batch, i, state["cursor" if sampling else "size"], problem.n)
    target = batch.task.ladders[episode["problem"], -1]
    summary = f"best {episode['best_fitness']:g} of {target:g}"
    return summary, [f"{problem.sign * value:g}" for value in fitness], cells


def _dsm_view(batch: Batch, i: int) -> tuple[str, list[str], NDArray[np.uint8]]:
    state, problem = batch.runs.states[i], batch.task.problems[batch.episodes[i]["problem"]]
    fitness, cells = _population(batch, i, batch.runs.configs[i]["mu"], problem.l2)
    target = unpack(batch.runs.strings[i, -1], problem.l2)
    cells = np.vstack([target, np.where(cells == target, cells, _WRONG)])
    cells[:, state["length"] :] = _FREE
    summary = f"phase {state['phase'] + 1} of {4 * problem.m}, length {state['length']}"
    return summary, ["target", *(f"{value:g}" for value in fitness)], cells


def render(batch: Batch, i: int, mode: str | None) -> str | NDArray[np.uint8] | None:
    if mode is None:
        return None
    episode = batch.episodes[i]
    budget = batch.task.data.problems[episode["problem"]]["budget"]
    summary, labels, cells = (_dsm_view if batch.task.DYNAMIC else _ga_view)(batch, i)
    if mode == "ansi":
        name, auc = batch.task.names[episode["problem"]], episode["auc"]
        spent = f"{episode['evaluations']:,} of {budget:,} evaluations"
        lines = [f"{name}: {spent}, {summary}, AUC {auc:.4f}"]
        for label, row in zip(labels[:_TEXT_ROWS], cells, strict=False):
            cut = "…" * (len(row) > _TEXT_COLUMNS)
            lines.append(f"{label:>9} {''.join(_CHARACTERS[row[:_TEXT_COLUMNS]])}{cut}")
        return "\n".join(lines) + "\n"
    image = np.full((_HEIGHT, _WIDTH, 3), _WHITE, np.uint8)
    image[: _BAR // 2, : int(_WIDTH * episode["evaluations"] / budget)] = _COLOURS[_FREE]
    image[_BAR // 2 : _BAR, : int(_WIDTH * episode["auc"])] = _GREEN
    if len(cells):
        rows = np.arange(_HEIGHT - 2 * _BAR) * len(cells) // (_HEIGHT - 2 * _BAR)
        columns = np.arange(_WIDTH) * cells.shape[1] // _WIDTH
        image[2 * _BAR :] = _COLOURS[cells[np.ix_(rows, columns)]]
        if batch.task.DYNAMIC:  # A line sets the target apart from the population.
            below_target = 2 * _BAR + np.count_nonzero(rows == 0)
            image[below_target : below_target + 2] = _GREEN
    return image
