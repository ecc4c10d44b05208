"""Describe how a model was trained and validated, as a draft for a paper."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hsgeo.core.validation_split import SplitMethod
from hsgeo.language import translate_label
from hsgeo.messages import Message, Text, format_text
from hsgeo.model.types import ClassModel, ContentModel, Model
from hsgeo.report.export.text import join_sentences
from hsgeo.report.summaries import format_number

STEP_DESCRIPTIONS = {
    "drop_bands": t"removal of overlapping and water-vapour bands",
    "wavelength_range": t"selection of a wavelength range",
    "resample": t"spectral resampling",
    "absorbance": t"conversion to absorbance",
    "derivative": t"a spectral derivative",
    "savitzky_golay": t"a Savitzky-Golay filter",
    "snv": t"the standard normal variate",
    "msc": t"multiplicative scatter correction",
    "continuum_removal": t"continuum removal",
    "wavelet_packet": t"wavelet packet denoising",
    "wavelet_denoise": t"wavelet denoising",
    "entropy_packet": t"denoising in the wavelet packet basis of minimum entropy",
    "eemd_denoise": t"denoising by ensemble empirical mode decomposition (Wu and Huang 2009)",
    "wavelet_features": t"conversion to wavelet coefficients",
    "screen_outliers": t"Monte Carlo screening of outliers",
    "bare_soil": t"a bare-soil mask",
    "pick_bands": t"selection of a fixed list of bands",
    "select_bands": t"band selection by a metaheuristic search",
    "correlation": t"band selection by correlation",
    "cars": t"competitive adaptive reweighted sampling (Li et al. 2009)",
    "spa": t"the successive projections algorithm",
    "rfe": t"recursive feature elimination",
    "auto": t"an ensemble of models, weighted by cross-validation within the training samples",
    "forest": t"a random forest",
    "resnet_transformer": t"a ResNet-Transformer network",
    "plsr": t"partial least squares regression",
    "stepwise": t"stepwise multiple linear regression",
    "single_band": t"regression on a single band",
    "svr": t"support vector regression",
    "lssvr": t"least-squares support vector regression",
    "cnn": t"a one-dimensional convolutional neural network",
    "residual_cnn": t"a residual convolutional neural network",
}

_STEP_REFERENCES = {
    "cars": "Li, H., Liang, Y., Xu, Q. and Cao, D. (2009). Key wavelengths screening using "
    "competitive adaptive reweighted sampling method for multivariate calibration. Analytica "
    "Chimica Acta 648, 77-84.",
    "eemd_denoise": "Wu, Z. and Huang, N. E. (2009). Ensemble empirical mode decomposition: a "
    "noise-assisted data analysis method. Advances in Adaptive Data Analysis 1, 1-41.",
}
_KNNDM_REFERENCE = (
    "Linnenbrink, J., Milà, C., Ludwig, M. and Meyer, H. (2024). kNNDM CV: k-fold "
    "nearest-neighbour distance matching cross-validation for map accuracy estimation. "
    "Geoscientific Model Development 17, 5897-5912. doi:10.5194/gmd-17-5897-2024"
)
_RECIPE_PAPERS = {
    (
        "desertification",
        "desertification-rf",
        "resnet-transformer",
    ): "Optimizing Hyperspectral Desertification "
    "Monitoring Through Metaheuristic-Enhanced Wavelet Packet Noise Reduction and Feature Band "
    "Selection",
    ("soil-iron", "soil-iron-lssvr"): "Research on Hyperspectral Modeling of Total Iron Content in "
    "Soil Applying LSSVR and CNN Based on Shannon Entropy Wavelet Packet Transform",
    ("soil-carbon",): "Estimation of Soil Organic Carbon Using Vis-NIR Spectral Data and Spectral "
    "Feature Bands Selection in Southern Xinjiang, China",
    ("soil-metals",): "Feature Selection of Hyperspectral Data Using an Improved Slime Mould "
    "Algorithm",
    ("plant-metals",): "Hyperspectral Inversion Model of Relative Heavy Metal Content in "
    "Pennisetum sinese Roxb via EEMD-db3 Algorithm",
}


def write_methods(path: Path, model: Model, captions: Mapping[str, Text | str]) -> None:
    """Write the methods paragraph, its references, the figures' `captions` and the recipe."""
    record = model.record
    steps = tomllib.loads(record.recipe).get("steps", [])
    sentences = [*_describe_training(model, steps), *_describe_validation(model)]
    references = [_STEP_REFERENCES.get(step["step"], "") for step in steps]
    if _has_matched_folds(model):
        references.append(_KNNDM_REFERENCE)
    version = record.versions.get("hsgeo", "")
    software = format_text(t"hsgeo {version}. Software under the MIT licence.")
    sections = [
        (t"Methods", join_sentences(sentences)),
        (t"References", "\n".join([*sorted(set(references) - {""}), software])),
        (t"Figures", "\n".join(f"{stem}: {format_text(text)}" for stem, text in captions.items())),
        (t"Recipe", record.recipe.strip()),
    ]
    text = "\n".join(f"{format_text(heading)}\n\n{body}\n" for heading, body in sections if body)
    path.write_text(text, encoding="utf-8")


def _describe_training(model: Model, steps: list[dict[str, Any]]) -> Iterator[Text | str]:
    record = model.record
    if record.simulated:
        yield t"The samples are simulated, so the scores do not indicate accuracy on real data."
    if record.caveat:
        yield translate_label(record.caveat)
    version = record.versions.get("hsgeo", "")
    if isinstance(model, ContentModel):
        targets = ", ".join(target.name for target in model.targets)
        yield (
            t"A model of {targets} was trained on {record.samples:,} samples with hsgeo {version}."
        )
    elif isinstance(model, ClassModel):
        class_count = len(model.legend.classes)
        yield (
            t"A model of {class_count} classes was trained on {record.samples:,} samples with "
            t"hsgeo {version}."
        )
    if steps:
        step_list = Message.join(map(_describe_step, steps), "; ")
        yield t"The steps were, in order: {step_list}."
    for names, paper in _RECIPE_PAPERS.items():
        if record.recipe_name in names:
            yield t'They are adapted from the paper "{paper}".'
    band_count = len(model.bands)
    yield (
        t"The model uses {band_count} of {model.source_band_count} bands, and the random seed "
        t"was {record.seed}."
    )
    if isinstance(model, ClassModel) and model.smoothing:
        yield (
            t"In maps, class probabilities are smoothed by a Gaussian filter with a standard "
            t"deviation of {model.smoothing:g} pixels."
        )


def _describe_step(step: dict[str, Any]) -> Text | str:
    description = STEP_DESCRIPTIONS.get(step["step"], step["step"])
    if step["step"] == "derivative":
        description = (
            t"the second derivative" if step.get("order") == 2 else t"the first derivative"
        )
    return t"{description}, with tuned settings" if "tune" in step else description


def _has_matched_folds(model: Model) -> bool:
    split = model.record.split_design
    is_matched = split.method is SplitMethod.MATCHED_CLUSTERS or split.map_distance > 0
    return is_matched and model.record.folds > 0


def _describe_validation(model: Model) -> Iterator[Text]:
    record = model.record
    if not record.folds:
        yield t"The model was not validated."
        return
    held_out = translate_label(record.split)
    if record.folds > 1:
        yield t"It was validated by {record.folds}-fold cross-validation on {held_out}."
    else:
        yield t"It was validated on {held_out} of the samples, which is optimistically biased."
    if _has_matched_folds(model):
        yield (
            t"The distances from held-out to training samples were matched to those from mapped "
            t"locations to the samples, after Linnenbrink et al. (2024)."
        )
    yield t"Every step was fitted without the held-out samples."
    if isinstance(model, ClassModel) and (matrix := model.validation):
        yield t"Overall accuracy was {matrix.overall_accuracy:.3f} and kappa {matrix.kappa:.3f}."
        if matrix.accuracy_interval:
            lower, upper = matrix.accuracy_interval
            yield t"The 95% confidence interval of the accuracy was {lower:.3f} to {upper:.3f}."
    for target in model.targets if isinstance(model, ContentModel) else ():
        if metrics := target.validation:
            rmse = f"{metrics.rmse:.3g} {target.unit}".strip()
            r2, rpd = format_number(metrics.r2, ".2f"), format_number(metrics.rpd, ".2f")
            yield t"For {target.name}, R² was {r2}, RMSE {rmse} and RPD {rpd}."
            if metrics.unrecognized_count:
                yield (
                    t"Held-out samples outside the training distribution were not scored "
                    t"({metrics.unrecognized_count:,})."
                )
