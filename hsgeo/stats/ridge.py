"""Ridge regression, linear or with a kernel, for many penalties from one decomposition."""

import numpy as np

from hsgeo.runtime.array_types import Array, Indices, Mask

# A larger group is held out in chunks, since the cost is cubic in its size.
_MAX_GROUP_SIZE = 128
_JITTER = 1e-6
_HINGE_ITERATIONS = 12


class Ridge:
    """Least squares on ``(sample, feature)`` with a free intercept, for ``(sample, target)``."""

    def __init__(self, features: Array) -> None:
        self._mean = features.mean(axis=0, dtype=float)
        self._centered = x = features - self._mean
        is_wide = x.shape[1] > len(x)
        eigenvalues, eigenvectors = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
        rank_mask = eigenvalues > 1e-13 * max(eigenvalues.max(), 1e-200)
        self._eigenvalues, eigenvectors = eigenvalues[rank_mask], eigenvectors[:, rank_mask]
        self._basis = eigenvectors if is_wide else x @ (eigenvectors / np.sqrt(self._eigenvalues))

    def fit_coefficients(self, targets: Array, penalties: Array | float) -> tuple[Array, Array]:
        """Return ``(target, feature)`` coefficients and the intercepts.

        `penalties` is a scalar, or has one value per target.
        """
        mean = targets.mean(axis=0)
        shrunk = self._basis.T @ (targets - mean) / (self._eigenvalues[:, None] + penalties)
        coefficients = (self._basis @ shrunk).T @ self._centered
        return coefficients, mean - coefficients @ self._mean

    def compute_hinge_targets(self, class_mask: Mask, penalty: float) -> Array:
        """Return ``(sample, class)`` targets that do not penalize scores above 1 or below 0.

        Solving for them approximates a support vector machine with the squared hinge loss.
        """
        targets = class_mask.astype(float)
        shrinkage = (self._eigenvalues / (self._eigenvalues + penalty))[:, None]
        for _ in range(_HINGE_ITERATIONS):
            scores = targets.mean(axis=0) + self._basis @ (shrinkage * (self._basis.T @ targets))
            targets = np.where(class_mask, np.maximum(scores, 1), np.minimum(scores, 0))
        return targets

    def compute_held_out_residuals(
        self, targets: Array, groups: Indices, penalties: Array
    ) -> Array:
        """Return leave-one-group-out residuals as ``(penalty, sample, target)``.

        The intercept is part of the hat matrix, so it is refitted too.
        """
        sample_count = len(targets)
        basis = np.c_[self._basis, np.full(sample_count, sample_count**-0.5)]
        shrinkage = np.c_[
            self._eigenvalues / (self._eigenvalues + penalties[:, None]), np.ones(len(penalties))
        ]
        fitted = basis @ np.hstack(shrinkage[:, :, None] * (basis.T @ targets))
        residuals = targets - np.array(np.hsplit(fitted, len(penalties)))
        held_out = residuals / np.maximum(1 - shrinkage @ (basis**2).T, 1e-10)[:, :, None]
        order = np.argsort(groups, kind="stable")
        for group_rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            for rows in np.array_split(group_rows, -(-len(group_rows) // _MAX_GROUP_SIZE)):
                if 1 < len(rows) < sample_count:
                    hat = (basis[rows] * shrinkage[:, None]) @ basis[rows].T
                    held_out[:, rows] = np.linalg.solve(
                        np.eye(len(rows)) * (1 + 1e-10) - hat, residuals[:, rows]
                    )
        return held_out


class KernelRidge(Ridge):
    """Inverse multiquadric kernel ridge regression on `points`, by Nyström's method.

    `fit_coefficients` returns one weight per row of `centers`. The fit is exact if every point is a
    center.
    """

    def __init__(self, points: Array, centers: Array) -> None:
        from scipy.linalg import solve_triangular

        factor = np.linalg.cholesky(
            _compute_multiquadric(centers, centers) + _JITTER * np.eye(len(centers))
        )
        self._inverse = solve_triangular(factor, np.eye(len(centers)), lower=True)
        super().__init__(_compute_multiquadric(points, centers) @ self._inverse.T)

    def fit_coefficients(self, targets: Array, penalties: Array | float) -> tuple[Array, Array]:
        coefficients, intercepts = super().fit_coefficients(targets, penalties)
        return coefficients @ self._inverse, intercepts


def _compute_multiquadric(points: Array, centers: Array) -> Array:
    points, centers = points.astype(float), centers.astype(float)
    squared_distances = points @ (-2 * centers.T)
    squared_distances += np.square(points).sum(axis=1)[:, None] + 1
    squared_distances += np.square(centers).sum(axis=1)
    return 1 / np.sqrt(squared_distances, out=squared_distances)
