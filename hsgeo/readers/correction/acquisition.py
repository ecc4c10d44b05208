"""The acquisition time of a scene, and its solar and viewing geometry."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from xml.etree import ElementTree

import numpy as np

from hsgeo.errors import DataError, FileFormatError
from hsgeo.messages import Message, Text, get_logger
from hsgeo.readers.archive import Member
from hsgeo.runtime.array_types import Array

log = get_logger(__name__)

_CORNER_NAMES = ("TopLeft", "TopRight", "BottomRight", "BottomLeft")
# GF-5B uses Beijing time and ZY-1 02D uses UTC. Neither declares its time zone.
_UTC_OFFSETS = (timedelta(hours=0), timedelta(hours=8))
_SUN_ZENITH_TOLERANCE_DEGREES = 3
_DEFAULT_RELATIVE_AZIMUTH = 90


@dataclass(frozen=True, eq=False)
class Acquisition:
    """The contents of a scene's XML metadata file, called `name`. Angles are in degrees.

    Attributes
    ----------
    relative_azimuth
        From 0, where the sun is behind the satellite, to 180.
    corners
        Longitudes and latitudes as ``(2, corner)``, of the corners that the file specifies.
    """

    name: str
    time: datetime
    sun_zenith: float
    view_zenith: float
    relative_azimuth: float
    corners: Array

    @property
    def sun_distance_au(self) -> float:
        """The Earth-sun distance at the acquisition time."""
        anomaly = _compute_mean_anomaly(self.time)
        return float(1.00014 - 0.01671 * np.cos(anomaly) - 0.00014 * np.cos(2 * anomaly))

    def infer_utc_time(self, longitude: float, latitude: float) -> datetime | None:
        """Return `time` in UTC, or None if no candidate time zone reproduces `sun_zenith`."""
        times = [self.time - offset for offset in _UTC_OFFSETS]
        zeniths = np.array([compute_sun_zenith(time, longitude, latitude) for time in times])
        best_index = np.abs(zeniths - self.sun_zenith).argmin()
        if abs(zeniths[best_index] - self.sun_zenith) < _SUN_ZENITH_TOLERANCE_DEGREES:
            return times[best_index]
        computed_zenith = zeniths.min()
        log.warning(
            t"{self.name}: SolarZenith is {self.sun_zenith:.1f} degrees, but the time and "
            t"location imply {computed_zenith:.1f}. SolarZenith is used. If it is incorrect, all "
            t"reflectance values are incorrect."
        )
        return None


class _MetadataFields:
    """The text of an XML file's elements, by case-insensitive tag without its namespace."""

    def __init__(self, file: Member) -> None:
        try:
            root = ElementTree.fromstring(file.read_text().strip())
        except ElementTree.ParseError as error:
            raise FileFormatError(
                t"{file.label} is truncated or corrupt ({error}). Copy or download it again."
            ) from error
        self._label = file.label
        self._texts = {
            element.tag.rpartition("}")[2].lower(): (element.text or "").strip()
            for element in root.iter()
        }

    def get_text(self, tag: str) -> str:
        return self._texts.get(tag.lower(), "")

    def parse_degrees(self, tag: str) -> float | None:
        text = self.get_text(tag)
        try:
            return float(text) if text else None
        except ValueError:
            raise self.create_error(tag, t"Expected a number of degrees.") from None

    def parse_time(self, tag: str) -> datetime:
        try:
            return datetime.fromisoformat(self.get_text(tag)).replace(tzinfo=None)
        except ValueError:
            raise self.create_error(tag, t"Expected a time such as 2022-07-15 11:02:30.") from None

    def create_error(self, tag: str, expectation: Text) -> DataError:
        label, text = self._label, self.get_text(tag)
        cause = t'{label}: {tag} has the invalid value "{text}", and reflectance requires it.'
        remedy = t"Correct the file, or set `empirical_line` or `to=radiance`."
        return DataError(Message.join([cause, expectation, remedy], " "))


def read_acquisition(file: Member) -> Acquisition:
    """Read the XML metadata file of a Level-1 product."""
    fields = _MetadataFields(file)
    time = fields.parse_time("StartTime")
    sun_zenith = fields.parse_degrees("SolarZenith")
    if sun_zenith is None or not 0 <= sun_zenith < 90:
        raise fields.create_error("SolarZenith", t"Expected an angle from 0 to 90 degrees.")
    view_zenith = (
        fields.parse_degrees("SatelliteZenith") or fields.parse_degrees("RollSatelliteAngle") or 0
    )
    return Acquisition(
        name=file.label,
        time=time,
        sun_zenith=sun_zenith,
        view_zenith=abs(view_zenith),
        relative_azimuth=_parse_relative_azimuth(fields),
        corners=_parse_corners(fields),
    )


def _parse_relative_azimuth(fields: _MetadataFields) -> float:
    sun_azimuth = fields.parse_degrees("SolarAzimuth")
    view_azimuth = fields.parse_degrees("SatelliteAzimuth")
    if sun_azimuth is None or view_azimuth is None:
        return _DEFAULT_RELATIVE_AZIMUTH
    return abs((sun_azimuth - view_azimuth + 180) % 360 - 180)


def _parse_corners(fields: _MetadataFields) -> Array:
    corners = [
        (fields.parse_degrees(f"{name}Longitude"), fields.parse_degrees(f"{name}Latitude"))
        for name in _CORNER_NAMES
    ]
    return np.reshape([corner for corner in corners if None not in corner], (-1, 2)).T


def compute_sun_zenith(utc_time: datetime, longitude: float, latitude: float) -> float:
    """Return the solar zenith in degrees, by the Astronomical Almanac's low-precision formulae.

    >>> round(compute_sun_zenith(datetime(2022, 6, 21, 4, 16), 116.4, 39.9), 1)  # solstice noon
    16.5
    """
    days = _count_days_since_j2000(utc_time)
    anomaly = _compute_mean_anomaly(utc_time)
    obliquity = np.radians(23.436)
    equation_of_center = 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly)
    ecliptic_longitude = np.radians(280.459 + 0.98564736 * days + equation_of_center)
    sun_vector = np.r_[
        np.cos(ecliptic_longitude),
        np.sin(ecliptic_longitude) * np.array([np.cos(obliquity), np.sin(obliquity)]),
    ]
    sidereal_angle = np.radians(280.46062 + 360.98564737 * days + longitude)
    latitude_radians = np.radians(latitude)
    zenith_vector = [
        np.cos(latitude_radians) * np.cos(sidereal_angle),
        np.cos(latitude_radians) * np.sin(sidereal_angle),
        np.sin(latitude_radians),
    ]
    return float(np.degrees(np.arccos(sun_vector @ zenith_vector)))


def _count_days_since_j2000(time: datetime) -> float:
    return (time - datetime(2000, 1, 1, 12)) / timedelta(days=1)


def _compute_mean_anomaly(time: datetime) -> float:
    return np.radians(357.529 + 0.98560028 * _count_days_since_j2000(time))
