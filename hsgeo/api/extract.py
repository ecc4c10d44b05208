"""The ``extract`` command."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hsgeo.api.command import define_command
from hsgeo.api.preparation import (
    open_sample_scenes,
    validate_optional_output,
    warn_of_dropped_samples,
)
from hsgeo.api.signatures.training import ExtractOptions
from hsgeo.core.sensors import select_clean_bands
from hsgeo.errors import OptionError
from hsgeo.io.raster.cube import Cube
from hsgeo.io.table.labels import has_measurements, parse_class_labels
from hsgeo.io.table.reader import find_column
from hsgeo.io.table.spectra import find_band_columns, format_band_headings
from hsgeo.io.table.writer import write_frame
from hsgeo.io.vector.features import find_coordinate_columns
from hsgeo.options.samples import SampleOptions
from hsgeo.samples.extraction import Extraction
from hsgeo.samples.multi_scene import (
    compute_coordinate_columns,
    conform_to_common_bands,
    extract_from_scenes,
)

EXTRACT_SIDECARS = ("{stem}.spectra.html",)


@define_command(ExtractOptions)
def extract(options: ExtractOptions) -> pd.DataFrame:
    """
    Returns
    -------
    pandas.DataFrame
        A row for each pixel: its feature's attributes and number, its coordinates, and a column for
        each usable band. ``attrs["dropped"]`` counts the excluded samples by reason. `train`
        accepts this table, or the CSV file, without a scene.
    """
    cubes = conform_to_common_bands(open_sample_scenes(options))
    output = validate_optional_output(options.output, EXTRACT_SIDECARS, cubes, options)
    extraction = extract_from_scenes(options.samples, cubes, SampleOptions.from_options(options))
    warn_of_dropped_samples(extraction.name, len(extraction.table), extraction.dropped)

    band_indices = np.flatnonzero(extraction.bands.usable)
    band_names = format_band_headings(extraction.bands.select_bands(band_indices))
    spectra = pd.DataFrame(extraction.spectra[:, band_indices], columns=band_names)
    table = pd.concat([_build_attribute_table(extraction, cubes), spectra], axis=1)
    table.attrs["dropped"] = {str(reason): count for reason, count in extraction.dropped.items()}
    if output:
        with output.stage_files() as stage:
            write_frame(stage.path, table)
            if options.plot_by:
                path = stage.get_sidecar_path(*EXTRACT_SIDECARS)
                _plot_spectra(path, extraction, options.plot_by, cubes)
    return table


def _plot_spectra(path: Path, extraction: Extraction, column: str, cubes: Sequence[Cube]) -> None:
    from hsgeo.report.spectra_page import write_spectra_page

    name, table = extraction.name, extraction.table
    column = find_column(table, column, name)
    if has_measurements(table[column]):
        raise OptionError(t'`plot_by` requires classes, but "{column}" contains measurements.')
    labels = parse_class_labels(table[column], name)
    if pd.isna(labels).all():
        raise OptionError(t'`plot_by` requires classes, but "{column}" is empty.')
    # The noise of the water-vapor bands would set the scale of the charts.
    band_indices = select_clean_bands(extraction.bands)
    if not len(band_indices):
        band_indices = extraction.bands.get_usable_indices()
    spectra, bands = (
        extraction.spectra[:, band_indices],
        extraction.bands.select_bands(band_indices),
    )
    is_simulated = any(cube.simulated for cube in cubes)
    write_spectra_page(path, Path(name).name, spectra, bands, labels, is_simulated)


def _build_attribute_table(extraction: Extraction, cubes: Sequence[Cube]) -> pd.DataFrame:
    table = extraction.table.reset_index(drop=True)
    if not cubes:
        table = table.drop(columns=table.columns[list(find_band_columns(table))])
    # An attribute that is named like a band would be read back as part of the spectrum.
    ambiguous_names = table.columns[list(find_band_columns(table, 1))]
    table = table.rename(columns={name: f"sample_{name}" for name in ambiguous_names})
    if cubes and find_coordinate_columns(table) is None:
        table = table.assign(**compute_coordinate_columns(extraction, cubes))
    return table
