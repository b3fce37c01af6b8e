"""Repeat the thesis: `python -m baselines.thesis.run`. It resumes where it was stopped."""

import math
from pathlib import Path

import polars as pl

from baselines import tables
from baselines.tables import PROBLEMS, Results, cell, interval
from dacenv.analysis.statistics import aggregate
from dacenv.baselines import OneShot
from dacenv.baselines.chosen import store_choices
from dacenv.envs.levels import GROWTH_RULES
from dacenv.evaluation.predictions import shortlist
from dacenv.evaluation.tuning import best_of
from dacenv.results.estimates import estimate_text, percentile_interval, resampled_ratios

HERE = Path(__file__).parent
KINDS = ("best-static", "one-shot-ert", "one-shot-auc")
GROWING = ("F10", "F18", "F24", "F25")
SHARED = {"n": 100, "budget": tables.THESIS_BUDGET, "log_improvements": False}


def published(number: int) -> dict[str, dict]:
    rows = pl.read_csv(HERE / "published" / f"table-4.{number}.csv").to_dicts()
    return {f"F{row['problem']}": row for row in rows}


def policy(row: dict, growth: str = GROWTH_RULES[0]) -> str:
    return OneShot(row["first"], f"{row['second']}:growth={growth}", row["switch_target"]).name


def study(
    name: str, purpose: str, runs: int, seed: int, controllers: dict[str, list[str]]
) -> pl.DataFrame:
    experiments = [
        {"problem": key, "controllers": list(dict.fromkeys(names))}
        for key, names in controllers.items()
    ]
    shared = SHARED | {"runs": runs, "seed": seed}
    return tables.run(tables.write_study(HERE / f"{name}.toml", purpose, shared, experiments))


def gain(results: Results, problem: str, static: str, dynamic: str) -> str:
    pair = results[problem][dynamic], results[problem][static]
    if math.isinf(pair[0].ert):
        return "–"
    above, below = (resampled_ratios(each.evaluations, each.success) for each in pair)
    if pair[0].ert > 100 * pair[1].ert:
        return f"{pair[0].ert / pair[1].ert:,.0f} times slower"
    return estimate_text(
        "gain", percentile_interval(1 - pair[0].ert / pair[1].ert, 1 - above / below)
    )


def verdicts(fresh: pl.DataFrame, roles: dict[str, dict[str, str]]) -> list[dict]:
    rows = pl.concat(
        fresh.filter(problem=problem, controller=name).with_columns(controller=pl.lit(role))
        for role, names in roles.items()
        for problem, name in names.items()
    )
    results = tables.by_problem(rows)
    pairs = [(role, "best-static") for role in roles if role != "best-static"]
    table = []
    for role, baseline in [*pairs, ("one-shot-auc", "one-shot-ert")]:
        both = rows.filter(pl.col("controller").is_in([role, baseline]))
        row = aggregate(both, baseline).filter(controller=role).row(0, named=True)
        untrapped = aggregate(both.filter(pl.col("problem") != "F24"), baseline)
        table.append(
            {
                "ERT of": role,
                "over that of": baseline,
                "geometric mean": interval(row, "geomean_ratio"),
                "without F24": interval(
                    untrapped.filter(controller=role).row(0, named=True), "geomean_ratio"
                ),
                "median": interval(row, "median_ratio"),
                "lower on": sum(each[role].ert < each[baseline].ert for each in results.values()),
            }
        )
    return table


def best_despite_rare_failures(statics: Results) -> dict[str, str]:
    """On these problems quick GAs get stuck in under 1% of runs, which hundreds of runs miss."""
    near = {}
    for problem in ("F22", "F24"):
        limit = 3 * min(result.ert for result in statics[problem].values())
        near[problem] = [name for name, result in statics[problem].items() if result.ert < limit]
    rows = study("rare-failures", "The GAs within three times the best ERT.", 1000, 5, near)
    return {p: best_of(list(own.values())).controller for p, own in tables.by_problem(rows).items()}


def main() -> None:
    statics = tables.by_problem(tables.run(HERE / "portfolio.toml"))
    lists = {
        kind: {p: shortlist(kind, list(statics[p].values())) for p in PROBLEMS} for kind in KINDS
    }
    candidates = {p: [each.name for kind in KINDS for each in lists[kind][p]] for p in PROBLEMS}
    tried = tables.by_problem(
        study("candidates", "The ten best predictions of each kind.", 200, 2, candidates)
    )
    roles = {
        kind: {
            p: best_of([tried[p][each.name] for each in lists[kind][p]]).controller
            for p in PROBLEMS
        }
        for kind in KINDS
    }
    roles["best-static"] |= best_despite_rare_failures(statics)
    for kind in KINDS:
        store_choices(kind, roles[kind])

    printed = {number: published(number) for number in (1, 2, 3)}
    roles["best predicted ERT"] = {p: lists["one-shot-ert"][p][0].name for p in PROBLEMS}
    roles["best predicted AUC"] = {p: lists["one-shot-auc"][p][0].name for p in PROBLEMS}
    roles["the thesis's policies"] = {p: policy(printed[3][p]) for p in PROBLEMS}
    chosen = {p: [names[p] for names in roles.values()] for p in PROBLEMS}
    rows = study("fresh", "All that was chosen, on seeds that chose nothing.", 1000, 3, chosen)
    fresh = tables.by_problem(rows)

    rules = {p: [policy(printed[3][p], rule) for rule in GROWTH_RULES] for p in GROWING}
    grown = tables.by_problem(
        study("growth", "The thesis's growing policies under each rule.", 500, 4, rules)
    )

    def ert(role: str, problem: str) -> str:
        return cell(fresh[problem][roles[role][problem]], "ert")

    def predictions(number: int, measure: str, form: str) -> list[dict]:
        return [
            {
                "problem": p,
                "our policy": (best := lists[f"one-shot-{measure}"][p][0]).name,
                "predicted": format(best.predicted, form),
                "ERT on fresh seeds": ert(f"best predicted {measure.upper()}", p),
                "the thesis's policy": policy(printed[number][p]),
                "its prediction": format(printed[number][p][f"predicted_{measure}"], form),
            }
            for p in PROBLEMS
        ]

    def gains(kind: str) -> list[dict]:
        return [
            {
                "problem": p,
                "policy": roles[kind][p],
                "ERT when chosen": f"{tried[p][roles[kind][p]].ert:,.0f}",
                "ERT on fresh seeds": ert(kind, p),
                "gain": gain(fresh, p, roles["best-static"][p], roles[kind][p]),
            }
            for p in PROBLEMS
        ]

    tables.fill(
        HERE / "README.md",
        verdicts=verdicts(rows, roles),
        predicted_ert=predictions(1, "ert", ",.0f"),
        predicted_auc=predictions(2, "auc", ".4f"),
        statics=[
            {
                "problem": p,
                "our best static GA": roles["best-static"][p],
                "ERT on fresh seeds": ert("best-static", p),
                "the thesis's": printed[3][p]["best_static"],
                "its printed ERT": f"{printed[3][p]['static_ert']:,}",
            }
            for p in PROBLEMS
        ],
        by_auc=gains("one-shot-auc"),
        by_ert=gains("one-shot-ert"),
        as_printed=[
            {
                "problem": p,
                "policy": policy(printed[3][p]),
                "printed ERT": f"{printed[3][p]['dynamic_ert']:,}",
                "printed gain": f"{printed[3][p]['gain_percent']}%",
                "ERT on fresh seeds": ert("the thesis's policies", p),
                "gain": gain(fresh, p, roles["best-static"][p], policy(printed[3][p])),
            }
            for p in PROBLEMS
        ],
        growth=[
            {"problem": p}
            | {
                rule: cell(grown[p][name], "ert")
                for rule, name in zip(GROWTH_RULES, rules[p], strict=True)
            }
            | {"best static GA": ert("best-static", p)}
            for p in GROWING
        ],
    )


if __name__ == "__main__":
    main()
