"""The steps of a recipe: frozen settings that are fitted to training data to produce ops."""

from hsgeo.recipe.steps.base import SpectralQuantity, Step, StepResult, StepRole, TrainingData
from hsgeo.recipe.steps.models import auto, forest, linear, networks, support_vectors
from hsgeo.recipe.steps.preprocessing import band_lists, transforms, wavelets
from hsgeo.recipe.steps.selection import band_search, pls_selection, screening
from hsgeo.recipe.steps.tuner import TunedStep

STEPS: dict[str, type[Step]] = {
    "drop_bands": band_lists.DropBands,
    "wavelength_range": band_lists.WavelengthRange,
    "resample": band_lists.Resample,
    "absorbance": transforms.Absorbance,
    "derivative": transforms.Derivative,
    "savitzky_golay": transforms.SavitzkyGolay,
    "snv": transforms.StandardNormalVariate,
    "msc": transforms.ScatterCorrection,
    "continuum_removal": transforms.ContinuumRemoval,
    "wavelet_packet": wavelets.WaveletPacket,
    "wavelet_denoise": wavelets.WaveletDenoise,
    "entropy_packet": wavelets.EntropyPacket,
    "eemd_denoise": wavelets.EemdDenoise,
    "wavelet_features": wavelets.WaveletFeatures,
    "screen_outliers": screening.ScreenOutliers,
    "bare_soil": screening.BareSoil,
    "pick_bands": band_lists.PickBands,
    "select_bands": band_search.SelectBands,
    "correlation": pls_selection.Correlation,
    "cars": pls_selection.Cars,
    "spa": pls_selection.SuccessiveProjections,
    "rfe": pls_selection.RecursiveElimination,
    "auto": auto.Auto,
    "forest": forest.RandomForest,
    "resnet_transformer": networks.ResNetTransformer,
    "plsr": linear.Plsr,
    "stepwise": linear.Stepwise,
    "single_band": linear.SingleBand,
    "svr": support_vectors.Svr,
    "lssvr": support_vectors.Lssvr,
    "cnn": networks.Cnn,
    "residual_cnn": networks.ResidualCnn,
}

__all__ = [
    "STEPS",
    "SpectralQuantity",
    "Step",
    "StepResult",
    "StepRole",
    "TrainingData",
    "TunedStep",
]
