"""Every benchmark, into the manual: `make benchmark`. Arguments pick some of them."""

import sys
from pathlib import Path

from baselines import tables
from benchmarks import bulk, declared, engine, environments, hard_use, problems, training

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("performance*.md"))
SECTIONS = {
    section.__name__: section
    for section in (
        engine.headline,
        engine.drawn_cells,
        engine.hardest_cells,
        engine.scaling,
        engine.frameworks,
        engine.arrays,
        problems.g1,
        problems.kinds,
        problems.readers,
        problems.rivals,
        problems.p3,
        engine.trackers,
        engine.controllers,
        declared.declared,
        engine.cores,
        declared.compiling,
        bulk.bulk,
        bulk.reports,
        hard_use.growth,
        hard_use.interrupts,
        environments.against_dacbench,
        environments.defaults,
        environments.recording,
        training.training,
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        rows = (SECTIONS | {"gpu": engine.gpu})[name]()
        print(f"{name}\n{tables.markdown(rows)}", flush=True)
        for page in PAGES:
            if f"<!-- {name} -->" in page.read_text(encoding="utf-8"):
                tables.fill(page, **{name: rows})
