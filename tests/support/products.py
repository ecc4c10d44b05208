"""Write simulated reflectance in each provider's layout, without using hsgeo's readers.

Each function takes ``(band, y, x)`` reflectance with NaN for nodata, and a mask of cloud. It
returns the product's main file.
"""

import h5py
import numpy as np
from rasterio import Affine
from rasterio.crs import CRS

from tests.support.files import UTM_PROFILE, write_envi, write_raster

ENMAP_STEM = "ENMAP01-____L2A-DT0000001867_20220724T104526Z_008_V010400_20231130T120000Z"
DESIS_STEM = "DESIS-HSI-L2A-DT0707652640_011-20220404T193259-V0220"
EMIT_SUFFIX = "_001_20220827T060753_2223904_013.nc"
EMIT_FLAGS = (
    *("Cloud flag", "Cirrus flag", "Water flag", "Spacecraft Flag", "Dilated Cloud Flag"),
    *("AOD550", "H2O (g cm-2)", "Aggregate Flag"),
)
TRANSFORM = UTM_PROFILE["transform"]


def quantize(reflectance, scale, offset, nodata, dtype):
    return np.nan_to_num(np.round((reflectance - offset) / scale), nan=nodata).astype(dtype)


def write_enmap(directory, reflectance, wavelength_nm, cloud_mask, interleave=None):
    stem = directory / ENMAP_STEM
    stored = quantize(reflectance, 1e-4, 0, -32768, "int16")
    if interleave:
        image = f"{stem}-SPECTRAL_IMAGE.{interleave.upper()}"
        write_envi(image, stored, wavelength_nm, interleave)
    else:
        write_raster(f"{stem}-SPECTRAL_IMAGE.TIF", stored, interleave="band")
    # Each layer flags a third of the cloud, and thin cirrus is everywhere else.
    layer_index = np.arange(cloud_mask.size).reshape(cloud_mask.shape) % 3
    for index, layer in enumerate(("CLOUD", "CLOUDSHADOW", "CIRRUS")):
        flags = np.uint8(cloud_mask & (layer_index == index)) + np.uint8(layer == "CIRRUS")
        write_raster(f"{stem}-QL_QUALITY_{layer}.TIF", flags)
    bands = "".join(
        f'<bandID number="{number}"><wavelengthCenterOfBand>{center}</wavelengthCenterOfBand>'
        "<FWHMOfBand>8.5</FWHMOfBand><GainOfBand>0.0001</GainOfBand>"
        "<OffsetOfBand>0</OffsetOfBand></bandID>"
        for number, center in enumerate(wavelength_nm, 1)
    )
    return _write_dlr_metadata(directory / f"{ENMAP_STEM}-METADATA.XML", bands)


def write_desis(directory, reflectance, wavelength_nm, cloud_mask):
    stem = directory / DESIS_STEM
    write_raster(f"{stem}-SPECTRAL_IMAGE.tif", quantize(reflectance, 1e-4, 0.01, -32768, "int16"))
    layers = np.zeros((10, *cloud_mask.shape), np.uint8)
    layers[1], layers[5], layers[8] = ~cloud_mask, cloud_mask, 1  # land, cloud, aerosol
    write_raster(f"{stem}-QL_QUALITY-2.tif", layers)
    bands = "".join(
        f"<band><bandNumber>{number}</bandNumber>"
        f"<wavelengthCenterOfBand>{center}</wavelengthCenterOfBand>"
        "<wavelengthWidthOfBand>8.5</wavelengthWidthOfBand><response>0.5, 1, 0.5</response>"
        "<gainOfBand>1.0E-4</gainOfBand><offsetOfBand>0.01</offsetOfBand></band>"
        for number, center in enumerate(wavelength_nm, 1)
    )
    return _write_dlr_metadata(directory / f"{DESIS_STEM}-METADATA.xml", bands)


def write_emit(directory, reflectance, wavelength_nm, cloud_mask, chunks=None):
    """Write a swath that is the scene turned by 90 degrees, and the table that turns it back."""
    row, column = np.indices(cloud_mask.shape)
    covered_mask = ~np.isnan(reflectance[0])
    path = directory / f"EMIT_L2A_RFL{EMIT_SUFFIX}"
    with h5py.File(path, "w") as file:
        swath = np.float32(np.nan_to_num(reflectance, nan=0.5)[:, ::-1].T)
        file.create_dataset("reflectance", data=np.ascontiguousarray(swath), chunks=chunks)
        glt = (column + 1) * covered_mask, (len(row) - row) * covered_mask
        write_emit_metadata(file, wavelength_nm, *glt)
    write_emit_mask(directory, cloud_mask[::-1].T)
    return path


def write_emit_metadata(file, wavelength_nm, glt_y, glt_x):
    file["downtrack"], file["crosstrack"] = map(np.zeros, file["reflectance"].shape[:2])
    file["location/glt_y"], file["location/glt_x"] = np.int32(glt_y), np.int32(glt_x)
    file["sensor_band_parameters/wavelengths"] = np.float32(wavelength_nm)
    file["sensor_band_parameters/fwhm"] = np.full(len(wavelength_nm), 8.5, np.float32)
    file["sensor_band_parameters/good_wavelengths"] = np.uint8(np.abs(wavelength_nm - 1400) > 30)
    file.attrs["geotransform"] = TRANSFORM.to_gdal()
    file.attrs["spatial_ref"] = np.bytes_(CRS.from_string(UTM_PROFILE["crs"]).to_wkt())


def write_emit_mask(directory, cloud_mask):
    with h5py.File(directory / f"EMIT_L2A_MASK{EMIT_SUFFIX}", "w") as file:
        layers = np.zeros((*cloud_mask.shape, 8), np.float32)
        layers[..., 4] = cloud_mask
        layers[..., [2, 5, 6, 7]] = 1  # water and the retrievals exclude nothing
        file["mask"], file["sensor_band_parameters/mask_bands"] = layers, EMIT_FLAGS
        file["downtrack"], file["crosstrack"] = map(np.zeros, cloud_mask.shape)
        file.attrs["title"] = "EMIT L2A Masks 60 m V001"


def write_prisma(directory, reflectance, wavelength_nm, cloud_mask, level="L2D"):
    path = directory / f"PRS_{level}_STD_20201214060713_20201214060717_0001.he5"
    with h5py.File(path, "w") as file:
        fields = file.create_group(f"HDFEOS/SWATHS/PRS_{level}_HCO/Data Fields")
        for name, band_mask, low, high in (
            ("Vnir", wavelength_nm < 1000, 0.0, 1.0),
            ("Swir", wavelength_nm >= 1000, 0.01, 0.9),
        ):
            stored = quantize(reflectance[band_mask], (high - low) / 65535, low, 0, "uint16")
            # Three bands that were not acquired precede the others, whose wavelengths descend.
            cube = np.concatenate([np.zeros_like(stored[:3]), stored[::-1]]).swapaxes(0, 1)
            centers = np.float32([0, 0, 0, *wavelength_nm[band_mask][::-1]])
            fields[f"{name.upper()}_Cube"] = np.ascontiguousarray(cube)
            errors = np.zeros(cube.shape, np.uint8)
            errors[:, np.abs(centers - 1400) <= 30] = 1
            fields[f"{name.upper()}_PIXEL_L2_ERR_MATRIX"] = errors
            file.attrs[f"List_Cw_{name}"] = centers
            file.attrs[f"List_Fwhm_{name}"] = np.float32(8.5 * (centers > 0))
            file.attrs[f"L2Scale{name}Min"], file.attrs[f"L2Scale{name}Max"] = low, high
        file.attrs["Product_ULcorner_easting"] = np.float32(TRANSFORM.c + 15)
        file.attrs["Product_ULcorner_northing"] = np.float32(TRANSFORM.f - 15)
        file.attrs["Epsg_Code"] = np.uint32(32650)
    return path


def write_neon(directory, reflectance, wavelength_nm, cloud_mask):
    path = directory / "NEON_D15_ONAQ_DP3_690000_4779000_reflectance.h5"
    with h5py.File(path, "w") as file:
        group = file.create_group("ONAQ/Reflectance")
        stored = quantize(reflectance, 1e-4, 0, -9999, "int16").transpose(1, 2, 0)
        dataset = group.create_dataset("Reflectance_Data", data=stored, chunks=(8, 9, 14))
        dataset.attrs.update(Scale_Factor=10000.0, Data_Ignore_Value=-9999.0)
        group.attrs["Band_Window_1_Nanometers"] = [1370, 1430]
        group["Metadata/Spectral_Data/Wavelength"] = wavelength_nm
        group["Metadata/Spectral_Data/FWHM"] = np.full(len(wavelength_nm), 8.5)
        group["Metadata/Coordinate_System/EPSG Code"] = "32650"
        group["Metadata/Coordinate_System/Map_Info"] = (
            "UTM,  1.000,  1.000, 690000.00, 4780000.0, 30.0, 30.0,  50,  North,  WGS-84,  "
            "units=Meters, 0"
        )
        group["Metadata/Ancillary_Imagery/Haze_Cloud_Water_Map"] = np.where(cloud_mask, 15, 5)
    return path


def write_landsat(directory, reflectance, cloud_mask, mission="LC08"):
    stem = f"{mission}_L2SP_122030_20220715_20220722_02_T1"
    numbers = (1, 2, 3, 4, 5, 6, 7) if mission[1] == "C" else (1, 2, 3, 4, 5, 7)
    for number, band in zip(numbers, reflectance, strict=True):
        stored = quantize(band, 2.75e-5, -0.2, 0, "uint16")
        write_raster(directory / f"{stem}_SR_B{number}.TIF", stored, nodata=0, compress="deflate")
    # The usual codes of clear land and of cloud, from the product guide.
    write_raster(directory / f"{stem}_QA_PIXEL.TIF", np.uint16(np.where(cloud_mask, 22280, 21824)))
    lines = []
    for group, gain, offset in (
        ("LEVEL2_SURFACE_REFLECTANCE_PARAMETERS", "2.75e-05", "-0.2"),
        ("LEVEL1_RADIOMETRIC_RESCALING", "2.0000E-05", "-0.100000"),
    ):
        lines.append(f"  GROUP = {group}")
        lines += [f"    REFLECTANCE_MULT_BAND_{number} = {gain}" for number in numbers]
        lines += [f"    REFLECTANCE_ADD_BAND_{number} = {offset}" for number in numbers]
        lines.append(f"  END_GROUP = {group}")
    path = directory / f"{stem}_MTL.txt"
    path.write_text("\n".join(lines))
    return path


def write_sentinel2(directory, reflectance, cloud_mask, shift=-1000):
    root = directory / "S2A_MSIL2A_20220715T025551_N0400_R032_T50TPN_20220715T080000.SAFE"

    def write_band(name, size_m, values):
        band_directory = root / f"GRANULE/L2A_T50TPN_A036878_20220715T025551/IMG_DATA/R{size_m}m"
        band_directory.mkdir(parents=True, exist_ok=True)
        path = band_directory / f"T50TPN_20220715T025551_{name}_{size_m}m.jp2"
        transform = Affine(size_m, 0, TRANSFORM.c, 0, -size_m, TRANSFORM.f)
        lossless = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}
        write_raster(path, values, transform=transform, **lossless)

    names = "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12"
    for name, band in zip(names, reflectance, strict=True):
        if name == "B08":
            texture = np.tile([[0.01, -0.03], [0, 0.02]], band.shape)
            band = np.kron(band, np.ones((2, 2))) + texture
        stored = quantize(band, 1e-4, shift / 1e4, 0, "uint16")
        write_band(name, 10 if name == "B08" else 20, stored)
    write_band("SCL", 20, np.uint8(np.where(cloud_mask, 9, 5)))
    offsets = [f'<BOA_ADD_OFFSET band_id="{index}">{shift}</BOA_ADD_OFFSET>' for index in range(13)]
    (root / "MTD_MSIL2A.xml").write_text(
        '<n1:Level-2A_User_Product xmlns:n1="urn:psd"><n1:General_Info>'
        '<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>'
        f"{''.join(offsets) if shift else ''}</n1:General_Info></n1:Level-2A_User_Product>"
    )
    return root / "MTD_MSIL2A.xml"


def _write_dlr_metadata(path, bands):
    path.write_text(
        "<level_X><specific><backgroundValue>-32768</backgroundValue>"
        f"<bandCharacterisation>{bands}</bandCharacterisation></specific></level_X>"
    )
    return path
