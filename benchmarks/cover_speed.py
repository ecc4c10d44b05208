"""Time 'hsgeo cover' and 'hsgeo classify' without samples against a plain read of the scene."""

import sys

from harness import (
    BENCHMARK_DIRECTORY,
    HSGEO_COMMAND,
    LAYOUTS,
    create_parser,
    measure_command,
    measure_interleaved,
    prepare_inputs,
)

arguments = create_parser(__doc__).parse_args()

directory = prepare_inputs(arguments.size)
options = ["-o", directory / "cover.tif", "--overwrite", "--workers", 2]
print("| Layout | Work | Seconds | Times a plain read | Peak MB |\n|---|---|---|---|---|")
for layout, file in LAYOUTS.items():
    scene = directory / file
    commands = {
        "Plain read": [sys.executable, BENCHMARK_DIRECTORY / "read_baseline.py", scene],
        "`classify`": [*HSGEO_COMMAND, "classify", scene, *options],
        "`cover`": [*HSGEO_COMMAND, "cover", scene, *options],
    }
    measure_command(*commands["`cover`"])  # fills the page cache, and numba's
    results = measure_interleaved(commands.values(), arguments.repeats)
    for name, result in zip(commands, results, strict=True):
        timing_cells = f"{result.seconds:.2f} | {result.seconds / results[0].seconds:.2f}"
        print(f"| {layout} | {name} | {timing_cells} | {result.peak_memory_mb:.0f} |", flush=True)
