"""Run an optimizer, scoring each generation in parallel and caching the costs."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from hsgeo.messages import Text
from hsgeo.runtime import parallel, progress
from hsgeo.runtime.array_types import Array
from hsgeo.search.optimizers import Optimizer


@dataclass(frozen=True)
class Problem[Candidate: Hashable]:
    """A minimization problem.

    Attributes
    ----------
    name
        The task name in progress reports.
    decode
        Converts a point of the unit hypercube of `dimensions` dimensions to a candidate.
    cost
        Scores a candidate. Must be deterministic and thread-safe.
    start_high
        For each dimension, the probability that an initial coordinate is above 0.5.
    """

    name: Text
    dimension_count: int
    decode: Callable[[Array], Candidate]
    cost: Callable[[Candidate], float]
    upper_half_probability: Array | float = 0.5


@dataclass(frozen=True)
class SearchResult[Candidate: Hashable]:
    """The best candidate, the lowest cost after each generation, and the evaluation count."""

    best: Candidate
    history: list[float]
    evaluation_count: int


@parallel.limit_library_threads()
def minimize_cost[Candidate: Hashable](
    problem: Problem[Candidate],
    optimizer: Optimizer,
    rng: np.random.Generator,
    workers: int | None = None,
) -> SearchResult[Candidate]:
    """Search for the candidate of lowest cost. The number of workers does not change the result.

    >>> from hsgeo.search.optimizers import ParticleSwarm
    >>> problem = Problem(t"Root", 1, lambda x: round(100 * x[0]), lambda n: abs(n * n - 1764))
    >>> minimize_cost(problem, ParticleSwarm(generations=30), np.random.default_rng(0)).best
    42
    """
    workers = parallel.resolve_worker_count(workers)
    cost_cache: dict[Candidate, float] = {}

    def score_candidates(chunk: list[Candidate]) -> dict[Candidate, float]:
        return {candidate: problem.cost(candidate) for candidate in chunk}

    draws = rng.random((optimizer.individuals, problem.dimension_count))
    low_probability = 1 - problem.upper_half_probability
    initial = (
        np.where(
            draws < low_probability,
            draws / low_probability,
            1 + (draws - low_probability) / (1 - low_probability),
        )
        / 2
    )
    proposals = optimizer.propose_populations(initial, rng)
    population = next(proposals)
    best = problem.decode(population[0])
    history = []
    for _ in progress.track_items(problem.name, range(optimizer.generations + 1)):
        candidates = [problem.decode(point) for point in population]
        unscored = [
            candidate for candidate in dict.fromkeys(candidates) if candidate not in cost_cache
        ]
        # One task for each worker: a score takes little longer than Dask needs to schedule it.
        chunks = [unscored[index::workers] for index in range(min(workers, len(unscored)))]
        for scores in parallel.map_items(score_candidates, chunks, workers):
            cost_cache.update(scores)
        best = min([best, *candidates], key=cost_cache.__getitem__)
        history.append(cost_cache[best])
        population = proposals.send(np.array([cost_cache[candidate] for candidate in candidates]))
    return SearchResult(best, history, len(cost_cache))
