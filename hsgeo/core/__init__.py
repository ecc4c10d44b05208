"""Value types: bands, sensors, grids, legends and chart data."""
