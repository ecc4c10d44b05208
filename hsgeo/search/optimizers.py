"""Optimizers over the unit hypercube. Defaults follow the desertification paper's Table 5.

`propose_populations` is a generator that yields a population as ``(individual, dimension)`` and
receives its costs, lower being better. Scoring, caching, threads and history are the job of
`minimize_cost`.
"""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import count
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from hsgeo.runtime.array_types import Array

Proposals = Generator[Array, Array]

_MAX_FINE_GRID_DIMENSIONS = 8


@dataclass(frozen=True, kw_only=True)
class Optimizer:
    """A population that is improved for a fixed number of generations."""

    name: ClassVar[str]

    individuals: Annotated[int, Meta(ge=4, le=1000, description="Size of the population.")] = 10
    generations: Annotated[int, Meta(ge=1, le=100_000, description="Number of generations.")] = 1000

    @property
    def budget(self) -> int:
        """The maximum number of candidates that a search evaluates."""
        return self.individuals * (self.generations + 1)

    def propose_populations(self, initial: Array, rng: np.random.Generator) -> Proposals:
        """Yield the `initial` population, then one population per generation."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Genetic(Optimizer):
    """Roulette selection, one-point crossover, and survival of the best of both generations."""

    name = "ga"

    crossover: Annotated[float, Meta(ge=0, le=1, description="Crossover probability.")] = 0.8
    mutation: Annotated[float, Meta(ge=0, le=0.5, description="Mutation rate per gene.")] = 0.01

    def propose_populations(self, initial: Array, rng: np.random.Generator) -> Proposals:
        population_size, gene_count = initial.shape
        parents = initial
        costs = yield initial
        while True:
            fitness = costs.max() - costs + np.ptp(costs) / population_size + 1e-12
            first_parents, second_parents = parents[
                rng.choice(population_size, (2, population_size), p=fitness / fitness.sum())
            ]
            cut = np.where(
                rng.random(population_size) < self.crossover,
                rng.integers(gene_count, size=population_size),
                0,
            )
            children = np.where(np.arange(gene_count) < cut[:, None], second_parents, first_parents)
            # A redrawn gene crosses 0.5 half of the time. Redraw at least one, to avoid clones.
            mutation_mask = _draw_nonempty_mask(2 * self.mutation, initial.shape, rng)
            children = np.where(mutation_mask, rng.random(initial.shape), children)
            child_costs = yield children
            costs = np.r_[child_costs, costs]
            best = np.argsort(costs, kind="stable")[:population_size]
            parents, costs = np.r_[children, parents][best], costs[best]


@dataclass(frozen=True, kw_only=True)
class ParticleSwarm(Optimizer):
    """Particle swarm: each particle accelerates toward its personal best and the global best."""

    name = "pso"

    inertia: Annotated[float, Meta(ge=0, le=1, description="Inertia weight.")] = 0.9
    c1: Annotated[float, Meta(ge=0, le=4, description="Weight of the personal best.")] = 0.5
    c2: Annotated[float, Meta(ge=0, le=4, description="Weight of the global best.")] = 0.5

    def propose_populations(self, initial: Array, rng: np.random.Generator) -> Proposals:
        position = initial
        velocity = rng.uniform(-0.5, 0.5, initial.shape)
        best = initial
        best_costs = yield initial
        while True:
            personal_factor, global_factor = rng.random((2, *initial.shape))
            global_best = best[best_costs.argmin()]
            acceleration = self.c1 * personal_factor * (
                best - position
            ) + self.c2 * global_factor * (global_best - position)
            velocity = np.clip(self.inertia * velocity + acceleration, -0.5, 0.5)
            position = np.clip(position + velocity, 0, 1)
            costs = yield position
            best, best_costs = _replace_individuals(
                costs <= best_costs, (best, best_costs), (position, costs)
            )


@dataclass(frozen=True, kw_only=True)
class DifferentialEvolution(Optimizer):
    """The rand/1/bin scheme: one individual plus the scaled difference of two others."""

    name = "de"

    crossover: Annotated[float, Meta(ge=0, le=1, description="Crossover probability.")] = 0.9
    factor: Annotated[float, Meta(gt=0, le=2, description="Scale of the difference.")] = 0.5

    def propose_populations(self, initial: Array, rng: np.random.Generator) -> Proposals:
        population_size = len(initial)
        position = initial
        costs = yield initial
        while True:
            donor_indices = np.argsort(
                rng.random((population_size, population_size)) + np.eye(population_size), axis=1
            )[:, :3]
            base, minuend, subtrahend = position[donor_indices.T]
            mutant = np.clip(base + self.factor * (minuend - subtrahend), 0, 1)
            trial = np.where(
                _draw_nonempty_mask(self.crossover, initial.shape, rng), mutant, position
            )
            trial_costs = yield trial
            position, costs = _replace_individuals(
                trial_costs <= costs, (position, costs), (trial, trial_costs)
            )


@dataclass(frozen=True, kw_only=True)
class Bat(Optimizer):
    """Bat algorithm: random-frequency moves, or a local walk that shrinks with each success."""

    name = "bat"

    min_frequency: Annotated[float, Meta(ge=0, le=10, description="Minimum frequency.")] = 0.0
    max_frequency: Annotated[float, Meta(ge=0, le=10, description="Maximum frequency.")] = 2.0
    loudness: Annotated[float, Meta(gt=0, le=10, description="Maximum initial loudness.")] = 2.0
    pulse_rate: Annotated[float, Meta(ge=0, le=1, description="Maximum pulse rate.")] = 1.0
    alpha: Annotated[float, Meta(gt=0, le=1, description="Loudness decay factor.")] = 0.9
    gamma: Annotated[float, Meta(gt=0, le=10, description="Growth of the pulse rate.")] = 0.9

    def propose_populations(self, initial: Array, rng: np.random.Generator) -> Proposals:
        population_size = len(initial)
        position = initial
        costs = yield initial
        best, best_cost = initial[costs.argmin()], costs.min()
        velocity = np.zeros_like(initial)
        pulse = np.zeros(population_size)
        loudness = rng.uniform(self.loudness / 2, self.loudness, population_size)
        final_pulse = rng.uniform(0, self.pulse_rate, population_size)
        for generation in count(1):
            frequency = np.interp(
                rng.random(population_size), [0, 1], [self.min_frequency, self.max_frequency]
            )
            velocity = np.clip(velocity + (position - best) * frequency[:, None], -0.5, 0.5)
            # The step size spans two orders of magnitude, to both explore and refine.
            step_size = loudness.mean() * 10 ** rng.uniform(-2, 0, (population_size, 1))
            local_walk = best + step_size * rng.uniform(-1, 1, initial.shape)
            walk_mask = rng.random(population_size) > pulse
            trial = np.clip(np.where(walk_mask[:, None], local_walk, position + velocity), 0, 1)
            trial_costs = yield trial
            if trial_costs.min() <= best_cost:
                best, best_cost = trial[trial_costs.argmin()], trial_costs.min()
            accept_mask = (trial_costs < costs) & (rng.random(population_size) < loudness)
            position, costs = _replace_individuals(
                accept_mask, (position, costs), (trial, trial_costs)
            )
            loudness[accept_mask] *= self.alpha
            pulse[accept_mask] = final_pulse[accept_mask] * (1 - np.exp(-self.gamma * generation))


@dataclass(frozen=True, kw_only=True)
class AntColony(Optimizer):
    """MAX-MIN ant system: sample a cell per dimension by pheromone, and reinforce the best.

    In band selection there are two cells: the band is included or excluded.
    """

    name = "aco"

    evaporation: Annotated[float, Meta(gt=0, le=1, description="Evaporation rate.")] = 0.1

    def propose_populations(self, initial: Array, rng: np.random.Generator) -> Proposals:
        dimensions = initial.shape[1]
        cell_count = 2 if dimensions > _MAX_FINE_GRID_DIMENSIONS else 32
        pheromone = np.full((dimensions, cell_count), 1 / cell_count)
        position = initial
        best, best_cost = initial[0], np.inf
        while True:
            costs = yield position
            if costs.min() <= best_cost:
                best, best_cost = position[costs.argmin()], costs.min()
            pheromone *= 1 - self.evaporation
            for trail in (best, position[costs.argmin()]):
                pheromone[np.arange(dimensions), _get_cell_index(trail, cell_count)] += (
                    self.evaporation / 2
                )
            # A minimum weight per cell keeps about one choice per ant random.
            cumulative_weights = np.cumsum(pheromone + 1 / (dimensions * cell_count), axis=1)
            draws = rng.random(initial.shape) * cumulative_weights[:, -1]
            position = (
                (draws[..., None] > cumulative_weights).sum(axis=2) + rng.random(initial.shape)
            ) / cell_count


@dataclass(frozen=True, kw_only=True)
class SlimeMould(Optimizer):
    """Slime mould algorithm (Li et al. 2020): poor individuals move near the best.

    Good individuals contract toward the origin.
    """

    name = "sma"

    restart: Annotated[float, Meta(ge=0, le=1, description="Restart probability.")] = 0.03

    def propose_populations(self, initial: Array, rng: np.random.Generator) -> Proposals:
        population_size = len(initial)
        columns = np.arange(initial.shape[1])
        position = initial
        best, best_cost = initial[0], np.inf
        for generation in count(1):
            costs = yield position
            if costs.min() <= best_cost:
                best, best_cost = position[costs.argmin()], costs.min()
            remaining = max(1 - generation / (self.generations + 1), 0)
            oscillation = np.log10((costs - costs.min()) / (np.ptp(costs) or 1) + 1)
            oscillation = np.where(costs <= np.median(costs), oscillation, -oscillation)
            weight = 1 + rng.random(initial.shape) * oscillation[:, None]
            first_peer, second_peer = position[
                rng.integers(population_size, size=(2, *initial.shape)), columns
            ]
            approach_factor, contraction_factor = rng.uniform(-1, 1, (2, *initial.shape))
            approach = best + approach_factor * np.arctanh(remaining) * (
                weight * first_peer - second_peer
            )
            # Normalize by the median gap, so the probability is independent of the cost's unit.
            gap = (costs - best_cost) / (np.median(costs - best_cost) / 2 or 1)
            position = np.where(
                rng.random(initial.shape) < np.tanh(gap)[:, None],
                approach,
                contraction_factor * remaining * position,
            )
            restart_mask = rng.random((population_size, 1)) < self.restart
            position = np.where(restart_mask, rng.random(initial.shape), position).clip(0, 1)


@dataclass(frozen=True, kw_only=True)
class Bayesian(Optimizer):
    """Maximizes a Gaussian process's expected improvement. For a few expensive settings."""

    name = "bayes"

    individuals: Annotated[int, Meta(ge=1, le=100, description="Initial random trials.")] = 4
    generations: Annotated[int, Meta(ge=1, le=500, description="Model-guided trials.")] = 10

    @property
    def budget(self) -> int:
        return self.individuals + self.generations

    def propose_populations(self, initial: Array, rng: np.random.Generator) -> Proposals:
        from scipy.stats import norm
        from sklearn.gaussian_process import GaussianProcessRegressor, kernels

        kernel = kernels.Matern(0.3 * initial.shape[1] ** 0.5, nu=2.5)
        process = GaussianProcessRegressor(kernel, alpha=1e-3, optimizer=None, normalize_y=True)
        evaluated = initial
        costs = yield initial
        while True:
            candidates = rng.random((1000, initial.shape[1]))
            mean, std = process.fit(evaluated, costs).predict(candidates, return_std=True)
            z_score = (costs.min() - mean) / (std + 1e-12)
            choice = candidates[
                [np.argmax(std * (z_score * norm.cdf(z_score) + norm.pdf(z_score)))]
            ]
            choice_cost = yield choice
            evaluated, costs = np.r_[evaluated, choice], np.r_[costs, choice_cost]


OPTIMIZERS: dict[str, type[Optimizer]] = {
    optimizer_class.name: optimizer_class
    for optimizer_class in (
        Genetic,
        ParticleSwarm,
        DifferentialEvolution,
        Bat,
        AntColony,
        SlimeMould,
        Bayesian,
    )
}


def _get_cell_index(position: Array, cell_count: int) -> Array:
    return np.minimum(position * cell_count, cell_count - 1).astype(int)


def _draw_nonempty_mask(
    probability: float, shape: tuple[int, ...], rng: np.random.Generator
) -> Array:
    """Return a mask that is true with `probability`, and at least once in each row."""
    draws = rng.random(shape)
    return (draws < probability) | (draws == draws.min(axis=1, keepdims=True))


def _replace_individuals(
    replace_mask: Array, old: tuple[Array, Array], new: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Return positions and costs: from `new` where `replace_mask` is true, else from `old`."""
    return np.where(replace_mask[:, None], new[0], old[0]), np.where(replace_mask, new[1], old[1])
