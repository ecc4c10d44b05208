"""Classify Indian Pines as a scikit-learn estimator would, validated in spatial blocks.

Needs ``pip install tensorly``, which ships the scene of Baumgardner, Biehl and Landgrebe (2015),
doi:10.4231/R7RX991C, CC BY 3.0.
"""

import numpy as np
from sklearn.model_selection import GroupKFold, cross_val_score
from tensorly.datasets import load_indian_pines

from hsgeo import SpectralClassifier

dataset = load_indian_pines()
labels = dataset.ticks[0]
row, column = np.nonzero(labels)
spectra = dataset.tensor[row, column] / 10_000
block_ids = row // 15 * 100 + column // 15

# A random split would test on the neighbours of training pixels, and inflate the score.
classifier = SpectralClassifier(recipe="forest", settings={"forest.trees": 28})
scores = cross_val_score(
    classifier, spectra, labels[row, column], groups=block_ids, cv=GroupKFold(3)
)
print(f"Overall accuracy: {scores.mean():.2f}")
