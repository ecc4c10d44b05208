"""Fold each architecture of `hsgeo.ops.layers`. Parameters are read in its module's order."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from hsgeo.ops import layer_sizes
from hsgeo.ops.base import require_condition
from hsgeo.ops.folded.builder import Features, FoldedNetwork, NetworkBuilder
from hsgeo.ops.folded.parameters import Affine, ParameterReader
from hsgeo.runtime.array_types import Array


def fold_network(
    architecture: str, band_count: int, output_count: int, sizes: list[int], parameters: Array
) -> FoldedNetwork:
    """Raise a ValueError unless `parameters` are exactly those of the described network."""
    require_condition(architecture in _FOLD_FUNCTIONS, f"one of {', '.join(_FOLD_FUNCTIONS)}")
    reader = ParameterReader(parameters)
    network = _FOLD_FUNCTIONS[architecture](reader, band_count, output_count, *sizes)
    reader.require_end()
    return network


def _fold_cnn(
    reader: ParameterReader, band_count: int, target_count: int, filter_count: int
) -> FoldedNetwork:
    builder = NetworkBuilder()
    features = spectra = builder.allocate_features(band_count, 1)
    for stage in layer_sizes.iterate_cnn_stages(band_count, filter_count):
        convolution = reader.read_convolution(
            stage.input_channels, stage.output_channels, stage.kernel_size
        )
        features = builder.add_convolution(convolution, features, rectifies=True)
        features = builder.add_max_pool(features, stage.pool_size)
    for size in layer_sizes.CNN_HIDDEN_SIZES:
        dense = reader.read_convolution(features.channel_count, size, features.length)
        features = builder.add_convolution(dense, features.flatten(), rectifies=True)
    output = reader.read_linear(features.channel_count, target_count)
    return builder.build_network(spectra, builder.add_convolution(output, features))


def _fold_residual_cnn(
    reader: ParameterReader, band_count: int, target_count: int
) -> FoldedNetwork:
    """The first convolution is linear, so it is folded into the first block.

    That block's input is then four channels: three adjacent bands, and a 1 for the bias that is 0
    in the padding.
    """
    builder = NetworkBuilder()
    spectra = builder.allocate_features(band_count, 1)
    stem = reader.read_convolution(1, layer_sizes.RESIDUAL_CHANNEL_COUNTS[0], 3)
    features = builder.add_convolution(Affine(np.eye(4, 3), np.eye(4)[3]), spectra)
    to_channels = np.column_stack([stem.weight, stem.bias])
    for input_channels, output_channels in pairwise(layer_sizes.RESIDUAL_CHANNEL_COUNTS):
        branch = reader.read_convolution(input_channels, output_channels, 3)
        branch = branch.scale_outputs(*reader.read_batch_norm(output_channels))
        branch = Affine(branch.weight @ np.kron(np.eye(3), to_channels), branch.bias)
        shortcut_weight = reader.read_array(output_channels, input_channels) @ to_channels
        shortcut = Affine(shortcut_weight, np.zeros(output_channels))
        outputs = builder.add_convolution(branch, features, rectifies=True)
        builder.add_convolution(shortcut, features, outputs, accumulates=True, rectifies=True)
        features, to_channels = outputs, np.eye(output_channels)
    hidden_size = layer_sizes.RESIDUAL_HIDDEN_SIZE
    hidden = reader.read_convolution(features.channel_count, hidden_size, band_count)
    hidden = hidden.scale_outputs(*reader.read_batch_norm(hidden_size))
    features = builder.add_convolution(hidden, features.flatten(), rectifies=True)
    output = reader.read_linear(hidden_size, target_count)
    return builder.build_network(spectra, builder.add_convolution(output, features))


def _fold_resnet_transformer(
    reader: ParameterReader,
    band_count: int,
    class_count: int,
    token_count: int,
    width: int,
    block_count: int,
    layer_count: int,
) -> FoldedNetwork:
    require_condition(token_count, "at least one token")
    builder = NetworkBuilder()
    patches = builder.allocate_features(token_count, -(-band_count // token_count))
    tokens, normalized, queries = (builder.allocate_features(token_count, width) for _ in range(3))
    hidden = builder.allocate_features(token_count, 2 * width)
    scores = builder.allocate_features(token_count, token_count)
    _add_embedding(builder, reader, patches, tokens)
    for _ in range(block_count):
        first, second = (reader.read_linear(3 * width, width) for _ in range(2))
        builder.add_convolution(first, tokens, normalized, rectifies=True)
        builder.add_convolution(second, normalized, tokens, accumulates=True)
    for _ in range(layer_count):
        query, merge = _fold_attention(reader, width)
        builder.add_standardization(tokens, normalized)
        builder.add_convolution(query, normalized, queries)
        builder.add_attention(queries, normalized, scores)
        builder.add_convolution(merge, queries, tokens, accumulates=True)

        norm = reader.read_layer_norm(width)
        expansion = reader.read_linear(width, 2 * width).scale_inputs(*norm)
        builder.add_standardization(tokens, normalized)
        builder.add_convolution(expansion, normalized, hidden, rectifies=True)
        contraction = reader.read_linear(2 * width, width)
        builder.add_convolution(contraction, hidden, tokens, accumulates=True)
    norm = np.tile(reader.read_layer_norm(width), token_count)
    output = reader.read_linear(token_count * width, class_count).scale_inputs(*norm)
    builder.add_standardization(tokens, normalized)
    return builder.build_network(patches, builder.add_convolution(output, normalized.flatten()))


def _add_embedding(
    builder: NetworkBuilder, reader: ParameterReader, patches: Features, tokens: Features
) -> None:
    weights = reader.read_array(patches.length, patches.channel_count, tokens.channel_count)
    biases = reader.read_array(tokens.length, tokens.channel_count)
    for position, embedding in enumerate(map(Affine, weights.mT, biases, strict=True)):
        source, target = patches.select_position(position), tokens.select_position(position)
        builder.add_convolution(embedding, source, target)


def _fold_attention(reader: ParameterReader, width: int) -> tuple[Affine, Affine]:
    """Return the maps before and after attention whose keys and values are standardized tokens.

    With one head, the key projection folds into the query's, and the value's into the output's.
    """
    norm = reader.read_layer_norm(width)
    joint = reader.read_linear(width, 3 * width).scale_inputs(*norm)
    query, key, value = map(Affine, np.split(joint.weight, 3), np.split(joint.bias, 3), strict=True)
    # The key's bias adds the same to all scores of a query, which the softmax cancels.
    key_transpose = Affine(key.weight.T / math.sqrt(width), np.zeros(width))
    return key_transpose @ query, reader.read_linear(width, width) @ value


_FOLD_FUNCTIONS: dict[str, Callable[..., FoldedNetwork]] = {
    "cnn": _fold_cnn,
    "residual_cnn": _fold_residual_cnn,
    "resnet_transformer": _fold_resnet_transformer,
}
