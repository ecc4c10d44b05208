"""The two 1-D convolutional networks for contents. Both take any number of bands."""

from itertools import pairwise

from torch import Tensor, nn

from hsgeo.ops.layer_sizes import (
    CNN_HIDDEN_SIZES,
    RESIDUAL_CHANNEL_COUNTS,
    RESIDUAL_HIDDEN_SIZE,
    iterate_cnn_stages,
)


def build_cnn(
    band_count: int, target_count: int, filter_count: int, dropout: float = 0.0
) -> nn.Module:
    """Build the carbon paper's CNN: up to four convolutions, and three dense layers."""
    layers: list[nn.Module] = [nn.Unflatten(1, (1, band_count))]
    for stage in iterate_cnn_stages(band_count, filter_count):
        layers += [
            nn.ZeroPad1d(((stage.kernel_size - 1) // 2, stage.kernel_size // 2)),
            nn.Conv1d(stage.input_channels, stage.output_channels, stage.kernel_size),
            nn.ReLU(),
            nn.MaxPool1d(stage.pool_size, ceil_mode=True),
        ]
    feature_count = stage.output_channels * stage.output_length
    layers += [nn.Flatten(), nn.Dropout(dropout)]
    for input_size, output_size in pairwise((feature_count, *CNN_HIDDEN_SIZES)):
        layers += [nn.Linear(input_size, output_size), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(CNN_HIDDEN_SIZES[-1], target_count))


def build_residual_cnn(band_count: int, target_count: int, dropout: float = 0.0) -> nn.Module:
    """Build the iron paper's CNN: a convolution, three residual blocks and a dense layer."""
    first_channels, last_channels = RESIDUAL_CHANNEL_COUNTS[0], RESIDUAL_CHANNEL_COUNTS[-1]
    return nn.Sequential(
        nn.Unflatten(1, (1, band_count)),
        nn.Conv1d(1, first_channels, 3, padding=1),
        *(_ProjectionBlock(*pair) for pair in pairwise(RESIDUAL_CHANNEL_COUNTS)),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(last_channels * band_count, RESIDUAL_HIDDEN_SIZE),
        nn.BatchNorm1d(RESIDUAL_HIDDEN_SIZE),
        nn.ReLU(),
        nn.Linear(RESIDUAL_HIDDEN_SIZE, target_count),
    )


class _ProjectionBlock(nn.Module):
    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        convolution = nn.Conv1d(input_size, output_size, 3, padding=1)
        self.branch = nn.Sequential(convolution, nn.BatchNorm1d(output_size), nn.ReLU())
        self.shortcut = nn.Conv1d(input_size, output_size, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return (self.branch(features) + self.shortcut(features)).relu()
