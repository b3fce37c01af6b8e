"""What the scripts in this folder share: running generated studies, and writing tables."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

import dacenv
from dacenv.analysis.rows import from_frame
from dacenv.cli.output import progress_bar
from dacenv.results.estimates import Estimate, estimate_text
from dacenv.studies.study_file import read_study

ROOT = Path(__file__).parent
RESULTS = ROOT.parent / "results"
RECIPES, CARDS = (ROOT.parent / "agents" / name for name in ("recipes", "cards"))
CHOOSING_SEED = 7  # For runs that choose between controllers. No table of scores uses it.
PROBLEMS = [f"F{number}" for number in range(1, 26)]
THESIS_BUDGET = 500_000

Results = dict[str, dict[str, dacenv.Result]]  # By problem, then by controller.


def write_study(
    path: Path, purpose: str, shared: Mapping[str, Any], experiments: Iterable[Mapping]
) -> Path:
    def keys(table: Mapping[str, Any]) -> str:
        return "".join(f"{key} = {json.dumps(value, indent=4)}\n" for key, value in table.items())

    tables = "".join(f"\n[[experiments]]\n{keys(each)}" for each in experiments)
    path.write_text(f"# {purpose}\n{keys(shared)}{tables}", encoding="utf-8")
    return path


def run(study: Path) -> pl.DataFrame:
    """The rows of a study file, which is run or resumed as needed."""
    cells = read_study(study)
    with progress_bar(study.stem, sum(cell.runs for cell in cells)) as advance:
        folder = dacenv.run_study(study, RESULTS / study.parent.name / study.stem, progress=advance)
    return dacenv.load_results(folder)


def remembered(path: Path, find: Callable[[], Any]) -> Any:
    """What `find` returns, which must suit JSON. It is called only if `path` does not hold that."""
    if not path.exists():
        found = find()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(found), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def by_problem(rows: pl.DataFrame) -> Results:
    results: Results = {}
    for result in from_frame(rows):
        results.setdefault(result.problems[0], {})[result.controller] = result
    return results


def cell(result: dacenv.Result, measure: str) -> str:
    return estimate_text(measure, result.estimates()[measure])


def interval(row: Mapping[str, Any], column: str, measure: str = "ratio") -> str:
    return estimate_text(measure, Estimate(*(row[column + end] for end in ("", "_low", "_high"))))


def markdown(rows: Sequence[Mapping[str, Any]]) -> str:
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def fill(page: Path, **tables: Sequence[Mapping[str, Any]]) -> None:
    """Put each table between the page's `<!-- name -->` and the following `<!-- end -->`."""
    text = page.read_text(encoding="utf-8")
    for name, rows in tables.items():
        before, rest = text.split(f"<!-- {name} -->")
        after = rest.split("<!-- end -->", 1)[1]
        text = f"{before}<!-- {name} -->\n{markdown(rows)}<!-- end -->{after}"
    page.write_text(text, encoding="utf-8")
