def ones(x):
    return x.sum()


def falling(observation):
    return 0.5 - 0.5 * max(observation[0], 0)
