import ioh
import pytest


@pytest.fixture
def log_runs():
    """Log each list of strings as a run with ioh; `prepare` may set the logger's attributes."""

    def log(folder, runs, problem=None, prepare=None, **options):
        problem = problem or ioh.get_problem(1, 1, len(runs[0][0]), ioh.ProblemClass.PBO)
        folder.parent.mkdir(parents=True, exist_ok=True)
        logger = ioh.logger.Analyzer(
            root=str(folder.parent), folder_name=folder.name, algorithm_name="A", **options
        )
        if prepare:
            prepare(logger)
        problem.attach_logger(logger)
        for strings in runs:
            for x in strings:
                problem(x)
            problem.reset()
        problem.detach_logger()
        logger.close()
        return folder

    return log
