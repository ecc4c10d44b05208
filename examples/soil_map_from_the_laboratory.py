"""Train a regression model on laboratory spectra, and map the content on a scene's bare soil."""

import argparse

import hsgeo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("spectra", help="a table with a column for each wavelength")
parser.add_argument("scene")
parser.add_argument("--target", required=True)
arguments = parser.parse_args()

model = hsgeo.train(arguments.spectra, target=arguments.target, bands_of=arguments.scene)
rmse = model.validation[arguments.target].rmse
print(f"Held-out RMSE in the laboratory: {rmse:.3g}")

result = hsgeo.predict(arguments.scene, model=model, bare_soil=True, output="content.tif")
for area in result.contents[0].areas.classes:
    print(f"{area.name}: {area.percent:.1f}%")
