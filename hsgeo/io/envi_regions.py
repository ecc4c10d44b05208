"""Read ENVI's regions of interest (ROIs), as XML or ASCII, with their names and colors."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np

from hsgeo.core.grid import Grid
from hsgeo.errors import FileFormatError, GeoreferenceError, TruncatedFileError
from hsgeo.io.encoding import read_start, read_text
from hsgeo.io.numbers import extract_numbers, parse_number_rows
from hsgeo.io.table.text import normalize_text
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd

CLASS_COLUMN = "class"
# The key in `DataFrame.attrs` of each class's color, as #rrggbb.
COLORS_ATTRIBUTE = "class_colors"

# Shapes as WKT in the pixel coordinates of the image on which they were drawn, whose width and
# height are in `DataFrame.attrs`, or None if the file does not declare them.
_PIXEL_SHAPE_COLUMN = "pixel_geometry"
_IMAGE_SIZE_ATTRIBUTE = "image_size"
# ENVI gives a pixel the coordinates of its top left corner, and other programs those of its
# center. This shift keeps both inside the pixel.
_CORNER_SHIFT_PIXELS = 0.25
_MAX_DISAGREEMENT_PIXELS = 1.5


@dataclass(frozen=True, eq=False)
class _Region:
    """A region's shapes in `crs`, in pixel coordinates, or in both. Absent shapes are None."""

    name: str
    color: str
    map_shapes: Any
    pixel_shapes: Any
    crs: Any = None


def is_region_file(path: Path) -> bool:
    """Return whether `path` contains ENVI regions, in any of their three formats."""
    suffix = path.suffix.lower()
    if suffix not in (".xml", ".txt", ".csv", ".roi") or not path.is_file():
        return False
    return suffix == ".roi" or bool(
        re.search(r"(?im)<RegionsOfInterest|^\W*; *ROI name *:", read_start(path))
    )


def read_regions(path: Path, encoding: str | None = None) -> gpd.GeoDataFrame:
    """Return one feature for each polygon, point or pixel, with its region's name as its class."""
    import geopandas as gpd
    import pandas as pd
    import shapely
    from pyproj.exceptions import CRSError

    start = read_start(path)
    is_xml = "<RegionsOfInterest" in start
    if not is_xml and "roi name" not in start.lower():
        raise FileFormatError(
            t"{path} is a binary ROI file of ENVI Classic. Open it with its image in ENVI, and in "
            t"the ROI Tool choose File > Save As (XML) or File > Export > Export to Shapefile. In "
            t"ENVI Classic, choose File > Output ROIs to ASCII."
        )
    text = read_text(path, encoding)
    try:
        regions, image_size = _parse_xml(text, path) if is_xml else _parse_ascii(text, path)
        crs = next((region.crs for region in regions if region.crs), None)
        map_shapes = [gpd.GeoSeries(r.map_shapes, crs=r.crs or crs) for r in regions]
        geometry = pd.concat([s.to_crs(crs) if crs else s for s in map_shapes], ignore_index=True)
    except (ValueError, LookupError, ElementTree.ParseError, CRSError) as error:
        cause = str(error)
        raise FileFormatError(
            t"{path} is truncated, or is not a valid ENVI ROI file ({cause}). Save it again."
        ) from error
    names = [region.name for region in regions for _ in region.map_shapes]
    features = gpd.GeoDataFrame({CLASS_COLUMN: names}, geometry=geometry)
    features.attrs[COLORS_ATTRIBUTE] = {r.name: r.color for r in reversed(regions) if r.color}
    pixel_shapes = np.concatenate([np.array(r.pixel_shapes, object) for r in regions])
    if not shapely.is_missing(pixel_shapes).all():
        features[_PIXEL_SHAPE_COLUMN] = shapely.to_wkt(pixel_shapes)
        features.attrs[_IMAGE_SIZE_ATTRIBUTE] = image_size
    return features


def has_pixel_shapes(features: pd.DataFrame) -> bool:
    """Return whether `features` are ENVI regions of which some are in pixel coordinates."""
    return _IMAGE_SIZE_ATTRIBUTE in features.attrs


def locate_regions(features: pd.DataFrame, map_shapes: Array | None, grid: Grid, name: str) -> Any:
    """Return the shapes of `features` on `grid`, given those that have a CRS as `map_shapes`.

    Pixel coordinates are used only if `grid` can be the image on which they were drawn.
    """
    import shapely

    pixel_shapes = shapely.from_wkt(features[_PIXEL_SHAPE_COLUMN].to_numpy(object, na_value=None))
    shapes = shapely.transform(pixel_shapes, lambda xy: np.c_[grid.to_map(xy[:, 1], xy[:, 0])])
    pixel_mask = ~shapely.is_missing(pixel_shapes)
    image_size = features.attrs[_IMAGE_SIZE_ATTRIBUTE]
    is_same_image = image_size is None or tuple(image_size) == (grid.width, grid.height)
    if map_shapes is not None:
        shapes[~pixel_mask] = map_shapes[~pixel_mask]
        if not shapely.is_missing(map_shapes[pixel_mask]).any():
            row, column = grid.to_pixel(*shapely.get_coordinates(map_shapes[pixel_mask]).T)
            offsets = np.c_[column, row] - shapely.get_coordinates(pixel_shapes[pixel_mask])
            if not is_same_image or np.abs(offsets).max() > _MAX_DISAGREEMENT_PIXELS:
                position = grid.to_map(row + _CORNER_SHIFT_PIXELS, column + _CORNER_SHIFT_PIXELS)
                shapes[pixel_mask] = shapely.points(*position)
            return shapes
    elif not pixel_mask.all():
        raise GeoreferenceError(
            t"{name} has regions in map coordinates, but the scene is not georeferenced. Use the "
            t"image on which they were drawn."
        )
    if not is_same_image:
        width, height = image_size
        raise GeoreferenceError(
            t"{name} lists pixels of an image of {width} x {height} pixels, but the scene has "
            t"{grid.width} x {grid.height}. Use that image, or export the regions as a shapefile."
        )
    return shapes


def _format_color(text: str) -> str:
    """Convert "255, 0, 0" to "#ff0000", and anything but three bytes to no color."""
    channels = extract_numbers(text)
    is_valid = len(channels) == 3 and np.all((channels >= 0) & (channels <= 255))
    return f"#{bytes(channels.astype(np.uint8)).hex()}" if is_valid else ""


def _parse_xml(text: str, path: Path) -> tuple[list[_Region], tuple[int, ...] | None]:
    """Return the regions of ENVI 5, and the size of their image. Pixels count from 0."""
    import shapely

    regions = []
    image_sizes = set()
    for element in ElementTree.fromstring(text.lstrip("\ufeff \r\n")).iter("Region"):
        name = normalize_text(element.attrib["name"])
        color = _format_color(element.get("color", ""))
        for definition in element:
            if definition.tag == "GeometryDef":
                shapes = [_parse_shape(part) for part in definition if part.tag != "CoordSysStr"]
                shapes = list(shapely.get_parts(shapes))
                absent = [None] * len(shapes)
                crs = definition.findtext("CoordSysStr", "").strip()
                if crs.lower() in ("", "none") or crs.startswith("LOCAL_CS"):
                    regions.append(_Region(name, color, absent, shapes))
                else:
                    regions.append(_Region(name, color, shapes, absent, crs))
            elif definition.tag == "PixelDef":
                points = shapely.points(np.floor(_parse_coordinates(definition)) + 0.5)
                regions.append(_Region(name, color, [None] * len(points), points))
                if size := re.search(r"dims=([\d,]+)", definition.findtext("SpatialRef", "")):
                    image_sizes.add(tuple(map(int, extract_numbers(size[1])[:2])))
            elif definition.tag.endswith("Def"):
                raise FileFormatError(
                    t'{path}: the region "{name}" is defined by {definition.tag}, not by shapes or '
                    t"pixels. In ENVI's ROI Tool, choose Options > Convert ROI to Points."
                )
    if not regions:
        raise ValueError("no regions")
    if len(image_sizes) > 1:
        raise ValueError("pixels of several images")
    return regions, next(iter(image_sizes), None)


def _parse_coordinates(element: ElementTree.Element) -> Array:
    texts = [child.text or "" for child in element.iter("Coordinates")]
    return extract_numbers(" ".join(texts)).reshape(-1, 2)


def _parse_shape(element: ElementTree.Element) -> Any:
    import shapely

    if element.find(".//Exterior") is not None:
        polygons = [
            shapely.Polygon(
                _parse_coordinates(polygon.findall("Exterior")[0]),
                [_parse_coordinates(ring) for ring in polygon.findall("Interior/LinearRing")],
            )
            for polygon in element.iter("Polygon")
        ]
        return shapely.MultiPolygon(polygons)
    if "Point" in element.tag:
        return shapely.MultiPoint(_parse_coordinates(element))
    if "line" in element.tag.lower():
        return shapely.MultiLineString(list(map(_parse_coordinates, element.iter("Coordinates"))))
    raise ValueError(f"unknown shape {element.tag}")


def _parse_ascii(text: str, path: Path) -> tuple[list[_Region], tuple[int, ...] | None]:
    """Return the regions of "Output ROIs to ASCII", and the size of their image.

    Comments declare each region's name, color and pixel count. The pixels follow in the same order,
    and count from 1.
    """
    import shapely

    def find_fields(key: str) -> list[str]:
        return [v.strip() for v in re.findall(rf"(?im)^\W*; *{key} *:(.*)", text)]

    names = [normalize_text(name) for name in find_fields("ROI name")]
    colors = [_format_color(color) for color in find_fields("ROI rgb value")] or [""] * len(names)
    counts = [int(extract_numbers(count)[0]) for count in find_fields("ROI npts")]
    heading = re.search(r"(?im)^\W*;[ \t]*((ID[\s,]+)?(File[ _])?X[\s,]+(File[ _])?Y\b.*)", text)
    if heading is None:
        raise ValueError("no columns X and Y")
    headings = re.findall(r"(?:map |file )?[^\s,]+", heading[1].lower())
    headings = [re.sub(r"^file[ _]", "", name) for name in headings]
    lines = re.sub(r"(?m)^\W*;.*", "", text)
    rows = [row for row in parse_number_rows(lines).values() if row and len(row) >= len(headings)]
    pixel_count, declared_count = len(rows), sum(counts)
    if pixel_count != declared_count or not rows:
        raise TruncatedFileError(
            t"{path} declares {declared_count:,} pixels, and contains {pixel_count:,}. Export the "
            t"regions again."
        )
    columns = dict(zip(headings, np.array(rows).T, strict=False))
    pixel_shapes = shapely.points(columns["x"] - 0.5, columns["y"] - 0.5)
    has_degrees = "lat" in columns and "lon" in columns
    map_shapes = np.full(pixel_count, None)
    if has_degrees:
        map_shapes = shapely.points(columns["lon"], columns["lat"])
    crs = "EPSG:4326" if has_degrees else None
    regions = [
        _Region(
            name, color, map_shapes[stop - count : stop], pixel_shapes[stop - count : stop], crs
        )
        for name, color, count, stop in zip(names, colors, counts, np.cumsum(counts), strict=True)
    ]
    sizes = [tuple(map(int, extract_numbers(size)[:2])) for size in find_fields("File Dimension")]
    return regions, next(iter(sizes), None)
