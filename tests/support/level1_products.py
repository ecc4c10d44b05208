"""Simulated Level-1 products, with the file names and formats of real products."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio import warp
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer, rowcol

from hsgeo.core.sensors import GF5B

# From tools/make_reference_radiances.py.
LIBRADTRAN = json.loads(Path(__file__).with_name("libradtran.json").read_text())
SURFACE_SPECTRA = np.array(list(LIBRADTRAN["reflectance"].values()))
SUMMER = LIBRADTRAN["cases"]["summer 2.3"]

LONGITUDE, LATITUDE = 120.3, 43.1
# The Beijing times at which the solar angles at that location match each libRadtran run.
_TIMES = {"2022-07-15": "10:45:30", "2022-11-03": "11:35:00"}


@dataclass(frozen=True)
class Satellite:
    stem: str
    suffix: str = "tif"
    table_name_format: str = "{code}_AHSI_{detector}_{kind}.raw"
    separator: str = " "
    xml_suffix: str = "xml"
    vnir_band_count: int = 150
    has_offsets: bool = True


SATELLITES = {
    "GF5B": Satellite(
        "GF5B_AHSI_E120.3_N43.1_20220715_004321_L10000123456",
        table_name_format="{code}_AHSI_{kind}_{detector}.raw",
        separator=",",
    ),
    "GF5": Satellite(
        "GF5_AHSI_E120.30_N43.10_20190715_006321_L10000052345",
        suffix="geotiff",
        separator="\t",
        xml_suffix="Meta.xml",
    ),
    "GF5A": Satellite(
        "GF5A_AHSI_E120.3_N43.1_20230715_003210_L10000034567",
        table_name_format="{code}_AHSI_{kind}_{detector}.raw",
        separator=",",
    ),
    "ZY1E": Satellite(
        "ZY1E_AHSI_E120.30_N43.10_20210715_009654_L1A0000298765", suffix="tiff", vnir_band_count=75
    ),
    "ZY1F": Satellite(
        "ZY1F_AHSI_E120.30_N43.10_20230715_008123_L1A0000476543",
        separator=" \t",
        vnir_band_count=75,
        has_offsets=False,
    ),
}
STEM = SATELLITES["GF5B"].stem


def create_rpcs(shape, height_m=300, view_zenith=19, shift=(0, 0)):
    """Return slightly nonlinear RPCs for 30 m pixels, on a track 13 degrees from north."""
    heading = np.radians(13)
    half_size = max(shape) / 2
    line, sample, denominator = np.zeros((3, 20))
    line[[1, 2, 4, 7]] = -np.sin(heading), -np.cos(heading), -0.0016, -0.004
    sample[[1, 2, 4, 8]] = np.cos(heading), -np.sin(heading), -0.0036, 0.0008
    sample[3] = 800 * np.tan(np.radians(view_zenith)) / (30 * half_size)
    denominator[[0, 2]] = 1, 0.0005
    degrees = 30 * half_size / 111_100
    return RPC(
        height_off=height_m,
        height_scale=800,
        lat_off=LATITUDE,
        lat_scale=degrees,
        long_off=LONGITUDE,
        long_scale=degrees / np.cos(np.radians(LATITUDE)) * 0.997,
        line_off=shape[0] / 2 + shift[0],
        line_scale=half_size,
        samp_off=shape[1] / 2 + shift[1],
        samp_scale=half_size,
        line_num_coeff=line.tolist(),
        line_den_coeff=denominator.tolist(),
        samp_num_coeff=sample.tolist(),
        samp_den_coeff=denominator.tolist(),
    )


def geolocate_pixels(rpcs, row, column):
    """Return the longitudes and latitudes of pixel centers, computed by GDAL."""
    with RPCTransformer(rpcs) as transformer:
        return transformer.xy(row, column, np.full(len(row), rpcs.height_off))


def compute_gains():
    """Return gains and offsets for which a bright surface yields about 3000 counts."""
    gain = np.maximum(np.array(LIBRADTRAN["cases"]["summer 0.7"]["radiance"]["grey 0.7"]), 6) / 3500
    return gain.round(6), np.where(np.arange(330) % 2, -8 * gain, -20 * gain).round(4)


def create_stripes(shape):
    """Return each pixel's index into `SURFACE_SPECTRA`: six stripes from left to right."""
    return np.broadcast_to(np.arange(shape[1]) * len(SURFACE_SPECTRA) // shape[1], shape)


def compute_counts(radiance, gain, offset):
    """Convert `radiance`, with bands on the last axis, to counts with bands on the first."""
    return np.moveaxis(np.rint((radiance - offset) / gain), -1, 0).astype(np.uint16)


def write_striped_product(directory, case=SUMMER, shape=(30, 36), **product_options):
    """Write a product of six striped surfaces, with radiances from libRadtran."""
    radiance = np.array(list(case["radiance"].values()))[create_stripes(shape)]
    return write_product(
        directory, compute_counts(radiance, *compute_gains()), case=case, **product_options
    )


def write_product(
    directory,
    counts,
    case=SUMMER,
    code="GF5B",
    calibration=None,
    bands=GF5B,
    cameras=None,
    **creation_options,
):
    """Write a product into `directory`. `counts` is ``(band, y, x)``, or a pair of such arrays."""
    satellite = SATELLITES[code]
    gain, offset = calibration or compute_gains()
    band_slices = np.s_[: satellite.vnir_band_count], np.s_[satellite.vnir_band_count :]
    images = (
        counts if isinstance(counts, tuple) else [counts[band_slice] for band_slice in band_slices]
    )
    cameras = (
        cameras or [create_rpcs(images[0].shape[1:], case["height_m"], case["view_zenith"])] * 2
    )
    directory.mkdir(parents=True, exist_ok=True)
    for detector_code, detector, image, band_slice, rpcs in zip(
        ("VN", "SW"), ("VNIR", "SWIR"), images, band_slices, cameras, strict=True
    ):
        name = f"{satellite.stem}_{detector_code}"
        _write_image(directory / f"{name}.{satellite.suffix}", image, **creation_options)
        _write_rpb(directory / f"{name}.rpb", rpcs)
        contents = {
            "RadCal": np.c_[gain, offset][band_slice, : 2 if satellite.has_offsets else 1],
            "Spectralresponse": np.c_[bands.axis, bands.fwhm_nm][band_slice],
        }
        for kind, columns in contents.items():
            file = directory / satellite.table_name_format.format(
                code=code, detector=detector, kind=kind
            )
            with file.open("wb") as stream:  # text mode would write "\r\r\n" on Windows
                np.savetxt(stream, columns, "%.8g", satellite.separator, newline="\r\n")
    xml = _format_metadata(case, cameras[0], images[0].shape[1:])
    (directory / f"{satellite.stem}.{satellite.xml_suffix}").write_text(xml)
    (directory / f"{satellite.stem}_Check.xml").write_text("<Check/>")
    return directory


def create_archive(directory, archive, prefix=""):
    """Create a .tar or .tar.gz of `directory`, with `prefix` before each member name."""
    mode = {"mode": "w:gz", "compresslevel": 1} if archive.suffix == ".gz" else {"mode": "w"}
    with tarfile.open(archive, **mode) as tar:
        for file in sorted(directory.iterdir()):
            tar.add(file, f"{prefix}{file.name}")
    return archive


def replace_text(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def read_scaled_values(path):
    """Read scaled values with NaN for nodata, using only GDAL."""
    with rasterio.open(path) as scene:
        stored = scene.read()
        scales = np.float32(scene.scales)[:, None, None]
        return np.where(stored == scene.nodata, np.nan, stored * scales)


def sample_spectra(path, case, row, column):
    """Return the spectra of an orthorectified 30 x 36 scene at these Level-1 pixel positions."""
    coordinates = geolocate_pixels(
        create_rpcs((30, 36), case["height_m"], case["view_zenith"]), row, column
    )
    with rasterio.open(path) as scene:
        rows, columns = rowcol(
            scene.transform, *warp.transform("EPSG:4326", scene.crs, *coordinates)
        )
    return read_scaled_values(path)[:, rows, columns].T


def _write_image(path, counts, **creation_options):
    band_count, height, width = counts.shape
    creation_options = {"interleave": "band", "dtype": counts.dtype} | creation_options
    with rasterio.open(path, "w", "GTiff", width, height, band_count, **creation_options) as image:
        image.update_tags(HSGEO_SIMULATED="not an observation")
        image.write(counts)


def _write_rpb(path, rpcs):
    """Have GDAL write the .rpb file, as the sidecar of a temporary image."""
    image_path = path.with_name("carrier.tif")
    rasterio.open(image_path, "w", "GTiff", 1, 1, 1, dtype="uint8", rpcs=rpcs, rpb="yes").close()
    image_path.with_suffix(".RPB").replace(path)
    image_path.unlink()


def _format_metadata(case, rpcs, shape):
    fields = {
        "StartTime": f"{case['date']} {_TIMES[case['date']]}",
        "SolarZenith": case["sun_zenith"],
        "SolarAzimuth": case["sun_azimuth"],
        "SatelliteZenith": case["view_zenith"],
        "SatelliteAzimuth": case["view_azimuth"],
    }
    last_row, last_column = np.array(shape) - 1
    corners = geolocate_pixels(rpcs, [0, 0, last_row, last_row], [0, last_column, last_column, 0])
    names = "TopLeft", "TopRight", "BottomRight", "BottomLeft"
    for name, longitude, latitude in zip(names, *corners, strict=True):
        fields |= {f"{name}Longitude": f"{longitude:.6f}", f"{name}Latitude": f"{latitude:.6f}"}
    lines = "".join(f"  <{tag}>{value}</{tag}>\n" for tag, value in fields.items())
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<ProductMetaData>\n{lines}</ProductMetaData>\n'
