"""Time `hsgeo ingest` on a simulated GF-5B product, against gdalwarp only warping its cubes."""

import shutil
import subprocess
import sys

from harness import (
    BENCHMARK_DIRECTORY,
    DATA_DIRECTORY,
    HSGEO_COMMAND,
    Measurement,
    create_parser,
    measure_command,
    measure_interleaved,
)

parser = create_parser(__doc__)
parser.add_argument("--interleave", choices=["band", "pixel"], default="band")
parser.add_argument("--compress", choices=["zstd", "deflate"], default="zstd")
parser.add_argument("--dem", action="store_true", help="orthorectify over hills")
parser.add_argument("--simulate", action="store_true", help="only generate the Level-1 product")
arguments = parser.parse_args()

directory = DATA_DIRECTORY / f"delivery-{arguments.size}-{arguments.interleave}"
product_directory = directory / "delivery"
dem = directory / "dem.tif"
output_directory = directory / "out"
HEIGHT_M = 300


def simulate_product():
    """Write mixtures of libRadtran's surfaces, with varying illumination and 0.5% noise."""
    sys.path.append(str(BENCHMARK_DIRECTORY.parent))
    import numpy as np
    import rasterio

    from tests.support import level1_products

    size = arguments.size
    rng = np.random.default_rng(0)
    radiances = np.array(list(level1_products.SUMMER["radiance"].values())[:3])
    class_counts = level1_products.compute_counts(
        radiances, *level1_products.compute_gains()
    ).astype(np.float32)
    y, x = np.mgrid[:size, :size].astype(np.float32)
    abundances = np.exp(3 * np.sin([x / 37 + y / 91, y / 53, (x - y) / 71]))
    abundances *= rng.normal(1, 0.03, x.shape) / abundances.sum(axis=0)
    counts = np.empty((len(class_counts), size, size), np.uint16)
    for band, band_class_counts in zip(counts, class_counts, strict=True):
        noise = 1 + 0.005 * rng.standard_normal(x.shape, np.float32)
        band[:] = np.einsum("c,cyx->yx", band_class_counts, abundances) * noise
    counts[:, :, :4] = 0
    level1_products.write_product(product_directory, counts, interleave=arguments.interleave)

    y, x = np.mgrid[:1800, :1800]
    corner = level1_products.LONGITUDE - 0.75, level1_products.LATITUDE + 0.75
    transform = rasterio.transform.from_origin(*corner, 1 / 1200, 1 / 1200)
    with rasterio.open(dem, "w", "GTiff", 1800, 1800, 1, "EPSG:4326", transform, "int16") as file:
        file.write(HEIGHT_M + 250 * np.sin(x / 40) * np.sin(y / 55), 1)


def build_gdalwarp_command(image):
    """Build the fastest command: two threads, and chunks large enough to fill complete tiles."""
    level = "ZSTD_LEVEL=1" if arguments.compress == "zstd" else "ZLEVEL=1"
    layout = f"TILED=YES INTERLEAVE=BAND COMPRESS={arguments.compress} {level} PREDICTOR=2"
    creation = [
        argument for option in [*layout.split(), "NUM_THREADS=2"] for argument in ("-co", option)
    ]
    height = f"RPC_DEM={dem}" if arguments.dem else f"RPC_HEIGHT={HEIGHT_M}"
    grid = ["-t_srs", "EPSG:32651", "-tr", 30, 30, "-tap"]
    speed = ["-multi", "-wo", "NUM_THREADS=2", "-wo", "OPTIMIZE_SIZE=YES", "-wm", 500]
    warp = ["gdalwarp", "-q", "-overwrite", "-rpc", "-to", height, *grid, *speed, *creation]
    return [*warp, image, output_directory / image.name]


if arguments.simulate:
    simulate_product()
    sys.exit()
if not dem.exists():
    # In a separate process, or its memory would count towards every child's peak.
    subprocess.run([sys.executable, *sys.argv, "--simulate"], check=True)

output_directory.mkdir(exist_ok=True)
ingest_command = [
    *HSGEO_COMMAND,
    "ingest",
    product_directory,
    "-o",
    output_directory / "scene.tif",
    "--overwrite",
    "--workers",
    2,
]
ingest_command += ["--compress", arguments.compress, *(["--dem", dem] if arguments.dem else [])]
measure_command(*ingest_command)  # fills the page cache, and numba's
warp_commands = [build_gdalwarp_command(image) for image in sorted(product_directory.glob("*.tif"))]
hsgeo_result, *warp_results = measure_interleaved(
    [ingest_command, *warp_commands], arguments.repeats
)
baseline = Measurement(
    sum(result.seconds for result in warp_results),
    max(result.peak_memory_mb for result in warp_results),
)
shutil.rmtree(output_directory)

print("| Work | Seconds | Ratio to gdalwarp's time | Peak MB |\n|---|---|---|---|")
for name, result in (("`gdalwarp`, both cubes", baseline), ("`hsgeo ingest`", hsgeo_result)):
    time_ratio = result.seconds / baseline.seconds
    print(f"| {name} | {result.seconds:.1f} | {time_ratio:.2f} | {result.peak_memory_mb:.0f} |")
