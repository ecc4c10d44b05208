"""Statistics of maps: areas, zones, change and accuracy."""
