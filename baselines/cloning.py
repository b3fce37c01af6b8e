"""The table of behaviour cloning in docs/offline.md: `python -m baselines.cloning [TEACHER]`."""

import runpy
import sys

from baselines import tables
from dacenv.results.estimates import estimate_text

if __name__ == "__main__":
    example = runpy.run_path(str(tables.ROOT.parent / "agents" / "examples" / "cloning.py"))
    scores = example["main"](*sys.argv[1:])
    names = {"teacher": f"`{scores['teacher'].controller}`", "clone": "Its clone"}
    rows = [
        {
            "controller": names[role],
            "score on `blind`": estimate_text("ratio", found.score),
            "mean AUC": estimate_text("auc", found.figure),
        }
        for role, found in scores.items()
    ]
    tables.fill(tables.ROOT.parent / "docs" / "offline.md", cloning=rows)
