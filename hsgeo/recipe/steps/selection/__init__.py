"""Steps that select bands or samples."""
