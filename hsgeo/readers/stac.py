"""STAC items: the band metadata of a raster, or a scene whose assets are local files."""

import json
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.errors import FileFormatError, MissingFileError
from hsgeo.io.encoding import read_text
from hsgeo.io.paths import is_url, redact_url
from hsgeo.io.raster.band_metadata import build_bands_nm
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube, infer_calibration, read_cube_header
from hsgeo.io.raster.scaling import ScalingSource
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers.archive import Member
from hsgeo.readers.image import Image, stack_images
from hsgeo.readers.products.assembly import assemble_cube

_MAX_ITEM_BYTES = 8 * 2**20
_MAX_REFLECTIVE_UM = 2.6
_MIN_NANOMETERS = 100
_PREVIEW_ROLES = frozenset(("visual", "overview", "thumbnail"))
_BAND_LISTS = ("bands", "eo:bands", "raster:bands")

type _Fields = dict[str, Any]


@dataclass(frozen=True)
class _Asset:
    """A local raster, and the fields of each of its bands without their extension prefixes."""

    path: Path
    bands: list[_Fields]


def can_read(path: Path) -> bool:
    item = _read_item(path)
    return "stac_version" in item and "assets" in item


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    """Open the item's multiband asset or, if it has none, the stack of its single bands."""
    path = Path(path)
    item = _read_item(path)
    assets = _list_assets(item, path)
    if not assets:
        raise MissingFileError(
            t"{path} is a STAC item, but none of its assets with wavelengths is a local file. "
            t"Download them into its directory."
        )
    largest = max(assets, key=lambda asset: len(asset.bands))
    by_wavelength = {asset.bands[0]["center_wavelength"]: asset for asset in reversed(assets)}
    assets = [by_wavelength[key] for key in sorted(by_wavelength)]
    if len(largest.bands) > 1:
        assets = [largest]
    images = [Image.from_member(Member.from_path(asset.path)) for asset in assets]
    # Bands coarser than the short-wave infrared measure the atmosphere.
    reference = images[-1]
    indices = [i for i, image in enumerate(images) if image.grid.width >= reference.grid.width]
    image = stack_images([images[i] for i in indices], reference) if len(images) > 1 else reference
    fields = [band for index in indices for band in assets[index].bands]
    calibration, source = _build_calibration(fields, image.nodata)
    source = replace(
        source, is_sentinel2="sentinel-2" in json.dumps(item.get("properties")).lower()
    )
    files = [str(path), *(str(asset.path) for asset in assets)]
    bands = _build_bands(fields, path)
    return assemble_cube(str(path), image, bands, calibration, files, options, None, source)


def open_with_sidecar(path: Path, sidecar: Path, options: SceneOptions) -> Cube:
    """Open the raster at `path`, taking the wavelengths and scale that it lacks from `sidecar`."""
    cube = _apply_sidecar(read_cube_header(path, options)[0], path, sidecar)
    return infer_calibration(cube, options, bool(cube.scaling_source.scale_field))


def _apply_sidecar(cube: Cube, path: Path, sidecar: Path) -> Cube:
    item = _read_item(sidecar)
    assets = _list_assets(item, sidecar) if "stac_version" in item else []
    assets = [asset for asset in assets if asset.path.samefile(path)]
    fields = assets[0].bands if assets else _merge_band_fields(item.get("properties"))
    if len(fields) != len(cube.bands) or not _has_wavelengths(fields):
        return cube
    cube = replace(cube, files=(*cube.files, str(sidecar)))
    if cube.bands.wavelength_nm is None:
        cube = replace(cube, bands=_build_bands(fields, sidecar).mark_unusable(~cube.bands.usable))
    calibration, source = _build_calibration(fields, cube.calibration.nodata)
    if source.scale_field and not cube.scaling_source.scale_field:
        source = replace(source, is_sentinel2=cube.scaling_source.is_sentinel2)
        cube = replace(cube, calibration=calibration, scaling_source=source)
    return cube


def _read_item(path: Path) -> _Fields:
    """Return the JSON object in `path`, or an empty one if it contains anything else."""
    try:
        item = json.loads(read_text(path)) if path.stat().st_size <= _MAX_ITEM_BYTES else {}
    except ValueError:
        return {}
    return item if isinstance(item, dict) else {}


def _list_assets(item: _Fields, item_path: Path) -> list[_Asset]:
    assets = []
    try:
        for asset in item.get("assets", {}).values():
            bands = _merge_band_fields(asset)
            if "data" in asset.get("roles", ["data"]) and len(item["assets"]) == 1:
                bands = bands or _merge_band_fields(item.get("properties"))
            path = _find_asset_file(asset["href"], item_path.parent)
            is_preview = _PREVIEW_ROLES & set(asset.get("roles", ()))
            if path and not is_preview and _has_wavelengths(bands):
                assets.append(_Asset(path, bands))
    except (AttributeError, KeyError, TypeError) as error:
        raise FileFormatError(t"The assets in {item_path} are not valid STAC.") from error
    return assets


def _find_asset_file(href: str, directory: Path) -> Path | None:
    """Return the file at `href`, or the one of the same name that was downloaded to `directory`."""
    downloaded = directory / unquote(PurePosixPath(redact_url(href)).name)
    candidates = [downloaded] if is_url(href) else [directory / href, downloaded]
    return next((path for path in candidates if path.is_file()), None)


def _merge_band_fields(owner: object) -> list[_Fields]:
    """Merge the band lists of STAC 1.0 and 1.1. In 1.1, bands inherit the fields of `owner`."""
    owner = owner if isinstance(owner, dict) else {}
    lists = [owner[key] for key in _BAND_LISTS if isinstance(owner.get(key), list)]
    if not lists and "eo:center_wavelength" in owner:
        lists = [[{}]]
    return [
        {key.rpartition(":")[2]: value for part in (owner, *parts) for key, value in part.items()}
        for parts in zip(*lists, strict=False)
        if all(isinstance(part, dict) for part in parts)
    ]


def _has_wavelengths(bands: list[_Fields]) -> bool:
    """Return whether all `bands` have reflective wavelengths. Some catalogs use nanometers."""
    centers = [band.get("center_wavelength") for band in bands]
    return bool(centers) and all(
        isinstance(center, int | float) and not _MAX_REFLECTIVE_UM < center < _MIN_NANOMETERS
        for center in centers
    )


def _build_bands(fields: list[_Fields], path: Path) -> Bands:
    centers = np.array([band["center_wavelength"] for band in fields], float)
    widths = np.array([band.get("full_width_half_max") or 0 for band in fields], float)
    if centers.max() < _MIN_NANOMETERS and widths.max() < 1:
        widths = (widths * 1000).round(6)
    bad_mask = np.array([band.get("bad_band_multiplier") == 0 for band in fields])
    return build_bands_nm(centers, widths, str(path)).mark_unusable(bad_mask)


def _build_calibration(
    fields: list[_Fields], nodata: float | None
) -> tuple[Calibration, ScalingSource]:
    scale = np.array([band.get("scale", 1) for band in fields], float)
    offset = np.array([band.get("offset", 0) for band in fields], float)
    if nodata is None and isinstance(declared := fields[0].get("nodata"), int | float):
        nodata = declared
    scale_field = "STAC scale" if np.any(scale != 1) else ""
    source = ScalingSource(scale_field, "STAC offset" if offset.any() else "")
    return Calibration(scale, offset, nodata), source
