"""Read and write tables, including tables of spectra."""
