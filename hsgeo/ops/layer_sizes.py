"""The layer sizes of the convolutional networks. They are part of the model file format."""

from collections.abc import Iterator
from typing import NamedTuple

CNN_HIDDEN_SIZES = (100, 40)
RESIDUAL_CHANNEL_COUNTS = (30, 25, 20, 15)
RESIDUAL_HIDDEN_SIZE = 26

_CNN_KERNEL_SIZE = 8
_CNN_POOL_SIZES = (2, 4, 4, 4)


class CnnStage(NamedTuple):
    """A convolution and its pooling, which leaves `output_length` positions."""

    input_channels: int
    output_channels: int
    kernel_size: int
    pool_size: int
    output_length: int


def iterate_cnn_stages(band_count: int, filter_count: int) -> Iterator[CnnStage]:
    """Yield up to four stages, each with twice the filters of the previous one.

    With few bands, stages are omitted once the sequence is shorter than the pool size.

    >>> [stage.output_length for stage in iterate_cnn_stages(20, 16)]
    [10, 3]
    """
    channel_count, length = 1, band_count
    for depth, max_pool_size in enumerate(_CNN_POOL_SIZES):
        if depth and length < max_pool_size:
            return
        kernel_size, pool_size = min(_CNN_KERNEL_SIZE, length), min(max_pool_size, length)
        length = -(-length // pool_size)
        stage = CnnStage(channel_count, filter_count * 2**depth, kernel_size, pool_size, length)
        channel_count = stage.output_channels
        yield stage
