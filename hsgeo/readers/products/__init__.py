"""Surface reflectance products, as their providers distribute them."""
