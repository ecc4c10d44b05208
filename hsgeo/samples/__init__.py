"""Extract labelled spectra from scenes and tables."""
