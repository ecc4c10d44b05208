"""Work on a scene as a lazy array: find its greenest part, and map only that."""

import sys

import hsgeo

cube = hsgeo.open_cube(sys.argv[1])
red, infrared = (cube.isel(band=abs(cube.wavelength - nm).argmin("band")) for nm in (660, 840))
ndvi = (infrared - red) / (infrared + red)
print(f"Mean NDVI: {ndvi.mean().compute():.2f}")  # Dask reads the scene here, chunk by chunk

greenest_row = ndvi.mean("x").compute().argmax("y").item()
strip = cube.isel(y=slice(max(greenest_row - 10, 0), greenest_row + 10))
for area in hsgeo.classify(strip, output="strip.tif").areas.classes:
    print(f"{area.name}: {area.pixels} pixels")
