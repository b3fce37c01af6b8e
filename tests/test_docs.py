"""The manual's code runs, its links lead somewhere, and its tables agree with the package."""

import re
from pathlib import Path

import pytest
from agreement import built_in_envs

from dacenv import limits
from dacenv.envs.levels import BETAS, FLIPS, LEVELS, RATES_TIMES_N
from dacenv.evaluation.controllers import named_controllers

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RESULT_PAGES = sorted([*(ROOT / "agents").rglob("*.md"), *(ROOT / "baselines").rglob("*.md")])
FAMILY_PAGES = {"GA": ["envs/ga.md"], "DSM": ["envs/dsm.md"]}
FAMILY_PAGES["declared algorithms'"] = ["envs/ga.md", "algorithms.md"]
NAMED = list(named_controllers())  # Before a page defines rules of its own.
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in text(page)], ids=name)
def test_python_blocks_run(page, working_folder):
    source, namespace = text(page), {"__name__": "__main__"}
    for block in FENCED.finditer(source):
        if block[1] == "python":
            padding = "\n" * source.count("\n", 0, block.start(2))  # Errors name the page's line.
            exec(compile(padding + block[2], page, "exec"), namespace)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", FENCED.sub("", text(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *RESULT_PAGES], ids=name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\(([^):\s]+)\)", FENCED.sub("", text(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("task", built_in_envs().values())
def test_each_env_page_covers_its_observations_and_arguments(task):
    own = text(f"envs/{task.__name__}.md")
    headings = ["Actions", "Observations", "Reward", "Episode end", "Arguments"]
    assert re.findall(r"^## (.*)$", own, re.MULTILINE) == headings
    pages = own + text("envs/README.md") + "".join(map(text, FAMILY_PAGES[task.FAMILY]))
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", pages, re.MULTILINE))
    for key in (*task.OBSERVATIONS, *task.SETTINGS):
        assert f"`{key}`" in first_cells


def test_tables_hold_the_current_values():
    for values in (BETAS, FLIPS, RATES_TIMES_N, *LEVELS.values()):
        if not isinstance(values, range):
            listed = ", ".join("never" if value is None else str(value) for value in values)
            assert listed in text("envs/GAControl.md").replace("`", "")
    for controller in NAMED:
        assert f"`{controller}`" in text("controllers.md")
    for key, limit in vars(limits).items():
        if key.startswith("MAX_"):
            shown = f"{limit >> 20:,} MiB" if key.endswith("BYTES") else f"{limit:,}"
            assert f"| {shown}" in text("limits.md"), key
