"""The seven mutations: four blind, and three that use the network's errors."""

import numpy as np
from numpy.random import Generator

from agent.models.contract import Budget
from agent.models.rbf.levenberg import refine
from agent.models.rbf.network import SMALLEST_RADIUS, Network
from agent.models.rbf.problem import Individual, Problem
from agent.records import Array

_DESCENT_STEPS = 4


def mutate(network: Network, problem: Problem, random: Generator, budget: Budget) -> Network:
    """One change of structure or place, and half the time a descent: a new neuron is seldom any use before one."""
    match random.integers(7):
        case 0:
            network = insert_random_neuron(network, problem, random)
        case 1:
            network = delete_random_neuron(network, random)
        case 2:
            network = move_centre(network, random)
        case 3:
            network = change_radius(network, random)
        case 4:
            network = insert_at_worst_sample(problem.mark(network), problem, random)
        case 5:
            network = remove_least_local_error(problem.mark(network), problem)
        case _:
            return refine(network, problem, 2 * _DESCENT_STEPS, budget)
    return refine(network, problem, _DESCENT_STEPS, budget) if random.random() < 0.5 else network


def random_network(neurons: int, problem: Problem, random: Generator) -> Network:
    centres = random.uniform(problem.points.min(axis=0), problem.points.max(axis=0), (neurons, len(problem.middle)))
    return Network(centres, _random_radii(neurons, problem, random))


def insert_random_neuron(network: Network, problem: Problem, random: Generator) -> Network:
    return network + random_network(1, problem, random)


def delete_random_neuron(network: Network, random: Generator) -> Network:
    return network.without(int(random.integers(len(network)))) if len(network) > 1 else network


def move_centre(network: Network, random: Generator) -> Network:
    centres = network.centres.copy()
    centres[random.integers(len(network))] += random.uniform(-0.5, 0.5, centres.shape[1])
    return Network(centres, network.radii)


def change_radius(network: Network, random: Generator) -> Network:
    radii = network.radii.copy()
    radii[random.integers(len(network))] += random.uniform(-0.5, 0.5)
    return Network(network.centres, np.maximum(np.abs(radii), SMALLEST_RADIUS))


def insert_at_worst_sample(individual: Individual, problem: Problem, random: Generator) -> Network:
    worst = np.abs(individual.misses).argmax()
    return individual.network + Network(problem.points[[worst]], _random_radii(1, problem, random))


def remove_least_local_error(individual: Individual, problem: Problem) -> Network:
    """The least, as the paper means it: the second crossover spreads that neuron, and this checks its spread."""
    if individual.neurons == 1:
        return individual.network
    return individual.network.without(int(problem.local_errors(individual).argmin()))


def _random_radii(count: int, problem: Problem, random: Generator) -> Array:
    return problem.reach * random.uniform(0.1, 1, count)
