"""The ResNet-Transformer for classes."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def build_resnet_transformer(
    band_count: int,
    class_count: int,
    token_count: int,
    width: int,
    block_count: int,
    layer_count: int,
    dropout: float = 0,
) -> nn.Module:
    """Build a network that maps ``(pixel, band)`` to class scores through spectral tokens.

    Each token embeds one patch of adjacent bands. Residual convolutions mix adjacent tokens, and
    attention mixes distant ones.
    """
    return nn.Sequential(
        _PatchEmbedding(band_count, token_count, width),
        *(_ResidualBlock(width) for _ in range(block_count)),
        *(_EncoderLayer(width) for _ in range(layer_count)),
        nn.LayerNorm(width),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(token_count * width, class_count),
    )


class _PatchEmbedding(nn.Module):
    """Embeds each patch with separate weights: a feature's meaning depends on its wavelength."""

    def __init__(self, band_count: int, token_count: int, width: int) -> None:
        super().__init__()
        patch_size = -(-band_count // token_count)
        limit = (0.75 / patch_size) ** 0.5
        self.weight = nn.Parameter(
            torch.empty(token_count, patch_size, width).uniform_(-limit, limit)
        )
        self.position = nn.Parameter(torch.zeros(token_count, width))

    def forward(self, spectra: Tensor) -> Tensor:
        token_count, patch_size, _ = self.weight.shape
        padded = functional.pad(spectra, (0, token_count * patch_size - spectra.shape[1]))
        patches = padded.reshape(-1, token_count, patch_size)
        return torch.einsum("nts,tsw->ntw", patches, self.weight).contiguous() + self.position


class _Convolution(nn.Linear):
    """A 1-D convolution over three tokens, as one matrix product that needs no transposing."""

    def __init__(self, width: int) -> None:
        super().__init__(3 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        width = tokens.shape[2]
        padded = functional.pad(tokens.flatten(1), (width, width))
        return super().forward(padded.unfold(1, 3 * width, width).contiguous())


class _ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(_Convolution(width), nn.ReLU(), _Convolution(width))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.branch(tokens)


class _EncoderLayer(nn.Module):
    """One head of self-attention, then a feed-forward layer, each normalised first."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.project(tokens).chunk(3, dim=2)
        attention = (query @ key.mT / tokens.shape[2] ** 0.5).softmax(dim=2)
        tokens = tokens + self.merge(attention @ value)
        return tokens + self.feed_forward(tokens)
