"""Read Level-1 products of the AHSI instruments."""
