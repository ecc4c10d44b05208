"""Train on several scenes, map each, and join them into a mosaic with areas by zone."""

import argparse

import hsgeo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scenes", nargs="+")
parser.add_argument("--samples", required=True)
parser.add_argument("--target", required=True)
parser.add_argument("--zones", required=True)
parser.add_argument("--zone-field")
arguments = parser.parse_args()

model = hsgeo.train(arguments.samples, target=arguments.target, scene=arguments.scenes, folds=3)
print(f"Held-out overall accuracy: {model.validation.overall_accuracy:.2f}")

batch = hsgeo.classify(arguments.scenes, model=model, output="maps/")
for failure in batch.failures:
    print(f"{failure.scene}: {failure.message}")

zone_options = {
    "clip": arguments.zones,
    "zones": arguments.zones,
    "zone_field": arguments.zone_field,
}
district = hsgeo.classify(arguments.scenes, model=model, output="district.tif", **zone_options)
for name, table in district.areas.zones.items():
    print(name, {group.name: group.area_km2 for group in table.groups})
