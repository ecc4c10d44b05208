"""Run many ops on a tile of pixels in one compiled call, so that their values stay in cache."""
