"""The two crossovers. Each gives two children."""

import numpy as np

from agent.models.rbf.network import Network
from agent.models.rbf.problem import Individual, Problem

_ALIKE = 0.1  # of a radius
_NEGLIGIBLE = 0.01  # of the largest weight


def cross(mother: Individual, father: Individual, problem: Problem, random: np.random.Generator) -> list[Network]:
    if random.random() < 0.5:
        return exchange_neurons(mother.network, father.network, random)
    children = adopt_best_neuron(mother.network, father, problem), adopt_best_neuron(father.network, mother, problem)
    return [prune(problem.mark(child)) for child in children]


def exchange_neurons(mother: Network, father: Network, random: np.random.Generator) -> list[Network]:
    hers, his = int(random.integers(len(mother))), int(random.integers(len(father)))
    return [mother.without(hers) + father[[his]], father.without(his) + mother[[hers]]]


def adopt_best_neuron(network: Network, donor: Individual, problem: Problem) -> Network:
    """Add the donor's neuron of least local error, or the next while the network has one much like it."""
    for index in np.argsort(problem.local_errors(donor), kind="stable"):
        neuron = donor.network[[index]]
        apart = np.linalg.norm(network.centres - neuron.centres, axis=1) + np.abs(network.radii - neuron.radii)
        if (apart > _ALIKE * neuron.radii).all():
            return network + neuron
    return network


def prune(individual: Individual) -> Network:
    sizes = np.abs(individual.weights)
    return individual.network[sizes >= _NEGLIGIBLE * sizes.max()]
