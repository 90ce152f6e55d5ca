"""NSGA-II's ordering (Deb, Pratap, Agarwal and Meyarivan, 2002). Each row holds objectives to be minimised."""

import numpy as np

from agent.records import Array


def ranks(objectives: Array) -> Array:
    """0 for those that none dominates, 1 for those that only they dominate, and so on."""
    no_worse = np.asarray((objectives[:, None] <= objectives[None]).all(axis=2))
    dominates = no_worse & ~no_worse.T
    rank, left = np.zeros(len(objectives), int), np.ones(len(objectives), bool)
    while left.any():
        left &= dominates[left].any(axis=0)
        rank += left
    return rank


def crowding(front: Array) -> Array:
    """The mean gap between each member's neighbours, as a share of the front's extent. Its ends are infinitely far."""
    distances = np.zeros(len(front))
    for objective in front.T:
        if extent := np.ptp(objective):
            order = np.argsort(objective, kind="stable")
            distances[order[1:-1]] += (objective[order[2:]] - objective[order[:-2]]) / extent
            distances[order[[0, -1]]] = np.inf
    return distances / len(front.T)


def best_first(objectives: Array) -> Array:
    """Indices by rank, and within a rank the least crowded first."""
    rank, room = ranks(objectives), np.zeros(len(objectives))
    for level in range(rank.max() + 1):
        room[rank == level] = crowding(objectives[rank == level])
    return np.lexsort((-room, rank))


def tournament(size: int, random: np.random.Generator) -> int:
    """The better of two drawn from a population that is held best first."""
    return int(random.integers(size, size=2).min())
