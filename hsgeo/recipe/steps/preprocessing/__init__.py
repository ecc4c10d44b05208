"""Steps that transform spectra."""
