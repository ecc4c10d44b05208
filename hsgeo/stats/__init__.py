"""Statistics on arrays: metrics, folds, intervals and regression."""
