"""A run as text or as an image: its population, best first, under a summary."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dacenv.errors import one_of
from dacenv.runtime.batch import Batch
from dacenv.runtime.task import FREE

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 10}

_CHARACTERS = np.array(list("01x."))
_COLOURS = np.array([(236, 240, 244), (38, 70, 110), (214, 69, 51), (200, 204, 208)], np.uint8)
_GREEN, _WHITE = (42, 157, 110), (255, 255, 255)
_TEXT_ROWS, _TEXT_COLUMNS = 12, 128
_HEIGHT, _WIDTH, _BAR = 256, 512, 16


def check_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, METADATA["render_modes"])


def render(batch: Batch, i: int, mode: str | None) -> str | NDArray[np.uint8] | None:
    if mode is None:
        return None
    episode = batch.episodes[i]
    budget = batch.task.budgets[episode["problem"]]
    summary, labels, cells, first_apart = batch.task.view(batch.runs, i)
    cells = cells[:_HEIGHT]
    if mode == "ansi":
        name, auc = batch.task.names[episode["problem"]], episode["auc"]
        spent = f"{episode['evaluations']:,} of {budget:,} evaluations"
        lines = [f"{name}: {spent}, {summary}, AUC {auc:.4f}"]
        for label, row in zip(labels[:_TEXT_ROWS], cells, strict=False):
            cut = "…" * (len(row) > _TEXT_COLUMNS)
            lines.append(f"{label:>9} {''.join(_CHARACTERS[row[:_TEXT_COLUMNS]])}{cut}")
        return "\n".join(lines) + "\n"
    image = np.full((_HEIGHT, _WIDTH, 3), _WHITE, np.uint8)
    image[: _BAR // 2, : int(_WIDTH * episode["evaluations"] / budget)] = _COLOURS[FREE]
    image[_BAR // 2 : _BAR, : int(_WIDTH * episode["auc"])] = _GREEN
    if len(cells):
        rows = np.arange(_HEIGHT - 2 * _BAR) * len(cells) // (_HEIGHT - 2 * _BAR)
        columns = np.arange(_WIDTH) * cells.shape[1] // _WIDTH
        image[2 * _BAR :] = _COLOURS[cells[np.ix_(rows, columns)]]
        if first_apart:
            below_first = 2 * _BAR + np.count_nonzero(rows == 0)
            image[below_first : below_first + 2] = _GREEN
    return image
