"""The largest inputs that dacenv accepts."""

MAX_N = 100_000
MAX_POPULATION = 100_000  # Each of μ and λ.
MAX_BUDGET = 10**13
MAX_TARGETS = 1_000
MAX_INSTANCE = 1_000_000
MAX_PROBLEMS = 10_000  # Combinations of problem, size and instance in one environment.
MAX_PORTFOLIO = 10_000
MAX_CONFIGS = 1_000_000  # Members of a portfolio, times the sizes or DSM problems they run on.
MAX_RUNS = 10_000_000
MAX_ENVS = 1_000_000
MAX_TRACE_ROWS = 5_000_000
MAX_WORKERS = 1_024
MAX_PARAMETERS = 60  # Of a declared algorithm.
MAX_IDLE_GENERATIONS = 100_000  # In a row, that evaluate nothing.
MAX_IDLE_SECONDS = 10  # Of work within a generation, between two evaluations.
MAX_RUN_BYTES = 2**28  # One run's strings.
MAX_BATCH_BYTES = 2**32  # One vector environment, or one result.
MAX_FILE_BYTES = 2**26  # A study, recipe or agent file.
