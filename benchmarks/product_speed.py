"""Time `hsgeo classify` on simulated EMIT and EnMAP products, as whole processes.

The peer is a plain read of the product plus mapping a GeoTIFF of the same spectra.
"""

import argparse
import sys
from pathlib import Path

from harness import DATA_DIRECTORY, HSGEO_COMMAND, measure_command, measure_interleaved

SHAPES = {"emit": (1280, 1242), "enmap": (1212, 1128)}
SWATH_ANGLE_DEGREES = 40
# EMIT's grid is in degrees, so at mid-latitudes it has more pixels than the swath.
GRID_PIXELS_PER_SWATH_PIXEL = 1.1


def simulate_rows(shape, wavelength_nm):
    """Yield the first row, the ``(y, x, band)`` reflectance and the cover of each strip."""
    import numpy as np

    soil = np.interp(wavelength_nm, [400, 750, 1700, 2500], [0.08, 0.3, 0.42, 0.3])
    leaf = np.interp(wavelength_nm, [680, 750, 1300, 1500, 2500], [0.04, 0.45, 0.4, 0.2, 0.06])
    rng = np.random.default_rng(0)
    for top in range(0, shape[0], 32):
        row, column = np.mgrid[top : min(top + 32, shape[0]), : shape[1]]
        cover = np.float32(0.5 + 0.5 * np.sin(row / 50) * np.sin(column / 70))[..., None]
        strip = np.float32(soil) + cover * np.float32(leaf - soil)
        yield top, strip + 0.005 * rng.random(strip.shape, np.float32), cover[..., 0]


def generate_product(directory, name, shape):
    import h5py
    import numpy as np
    import rasterio

    sys.path.append(str(Path(__file__).parents[1]))
    from tests.support import products
    from tests.support.files import UTM_PROFILE, write_raster

    is_emit = name == "emit"
    wavelength_nm = (
        np.linspace(381, 2493, 285)
        if is_emit
        else np.r_[np.linspace(418, 993, 91), np.linspace(902, 2445, 133)]
    ).round(2)
    (directory / name).mkdir(parents=True)
    dtype, factor = ("float32", 1) if is_emit else ("int16", 10000)
    profile = {"height": shape[0], "width": shape[1], "count": len(wavelength_nm), "dtype": dtype}
    profile |= {"interleave": "pixel" if is_emit else "band", **UTM_PROFILE}
    labels = np.zeros(shape, np.uint8)
    with rasterio.open(directory / "scene.tif", "w", **profile) as scene:
        scene.scales = [1 / factor] * scene.count
        for number, center_nm in enumerate(wavelength_nm, 1):
            scene.update_tags(number, wavelength=center_nm)
        for top, strip, cover in simulate_rows(shape, wavelength_nm):
            window = (top, top + len(strip)), (0, shape[1])
            scene.write((strip * factor).astype(dtype).transpose(2, 0, 1), window=window)
            labels[top, ::40] = 1 + cover[0, ::40] * 2.99
    write_raster(directory / "labels.tif", labels, nodata=0)
    cloud_mask = np.zeros(shape, bool)
    cloud_mask[: shape[0] // 10, : shape[1] // 5] = True
    if not is_emit:
        products.write_enmap(directory / name, np.zeros((1, 1, 1)), wavelength_nm, cloud_mask)
        image = directory / name / f"{products.ENMAP_STEM}-SPECTRAL_IMAGE.TIF"
        image.unlink()
        image.hardlink_to(directory / "scene.tif")
        return
    angle = np.radians(SWATH_ANGLE_DEGREES)
    size = int(max(shape) * (np.cos(angle) + np.sin(angle)) * GRID_PIXELS_PER_SWATH_PIXEL)
    y, x = (np.indices((size, size)) - size / 2) / GRID_PIXELS_PER_SWATH_PIXEL
    row = np.ceil(y * np.cos(angle) - x * np.sin(angle) + shape[0] / 2)
    column = np.ceil(y * np.sin(angle) + x * np.cos(angle) + shape[1] / 2)
    inside_mask = (row > 0) & (row <= shape[0]) & (column > 0) & (column <= shape[1])
    with h5py.File(directory / name / f"EMIT_L2A_RFL{products.EMIT_SUFFIX}", "w") as file:
        dataset = file.create_dataset("reflectance", (*shape, len(wavelength_nm)), dtype)
        for top, strip, _ in simulate_rows(shape, wavelength_nm):
            dataset[top : top + len(strip)] = strip
        products.write_emit_metadata(file, wavelength_nm, row * inside_mask, column * inside_mask)
    products.write_emit_mask(directory / name, cloud_mask)


def read_product(directory, name):
    """Read all values in strips with the format's usual library, and do nothing else."""
    if name == "emit":
        import h5py

        with h5py.File(next(directory.glob("emit/*RFL*"))) as file:
            for top in range(0, len(file["reflectance"]), 16):
                file["reflectance"][top : top + 16]
        return
    import rasterio

    with rasterio.open(next(directory.glob("enmap/*SPECTRAL_IMAGE.TIF"))) as dataset:
        for top in range(0, dataset.height, 48):
            dataset.read(window=((top, min(top + 48, dataset.height)), (0, dataset.width)))


def compare_product(directory, name):
    script = [sys.executable, __file__, "--fraction", arguments.fraction, "--product", name]
    model = directory / "model.hsmodel"
    if not model.exists():
        measure_command(*script, "--task", "generate")
        scene = "--scene", directory / "scene.tif"
        measure_command(*HSGEO_COMMAND, "train", directory / "labels.tif", *scene, "-o", model)
    options = "--model", model, "-o", directory / "map.tif", "--overwrite", "--workers", 2
    commands = [
        [*HSGEO_COMMAND, "classify", directory / name, *options],
        [*script, "--task", "read"],
        [*HSGEO_COMMAND, "classify", directory / "scene.tif", *options],
    ]
    product, plain_read, geotiff = measure_interleaved(commands, arguments.repeats)
    ratio = product.seconds / (plain_read.seconds + geotiff.seconds)
    print(
        f"| {name} | {product.seconds:.2f} | {plain_read.seconds:.2f} | {geotiff.seconds:.2f} "
        f"| {ratio:.2f} | {product.peak_memory_mb:.0f} |"
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--fraction", type=float, default=1.0, help="of the full height and width")
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--product", choices=SHAPES)
parser.add_argument("--task", choices=["generate", "read"], help=argparse.SUPPRESS)
arguments = parser.parse_args()

if not arguments.task:
    print("| Product | Seconds | Plain read | GeoTIFF | Ratio to their sum | Peak MB |")
    print("|---|---|---|---|---|---|")
for name in [arguments.product] if arguments.product else SHAPES:
    directory = DATA_DIRECTORY / f"{name}-{arguments.fraction:g}"
    if arguments.task == "generate":
        shape = tuple(int(length * arguments.fraction) for length in SHAPES[name])
        generate_product(directory, name, shape)
    elif arguments.task == "read":
        read_product(directory, name)
    else:
        compare_product(directory, name)
