"""ResNet-50, with the stride in each block's 3 x 3 convolution, as in torchvision's."""

from __future__ import annotations

from typing import Any

from torch import nn

_STAGES = [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]  # width, blocks, the first's stride
_EXPANSION = 4


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Bottleneck(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = _EXPANSION * width
        self.residual = nn.Sequential(
            _convolution(inputs, width, 1),
            nn.ReLU(inplace=True),
            _convolution(width, width, 3, stride),
            nn.ReLU(inplace=True),
            _convolution(width, outputs, 1),
        )
        keeps_shape = inputs == outputs
        self.shortcut = nn.Identity() if keeps_shape else _convolution(inputs, outputs, 1, stride)

    def forward(self, features: Any) -> Any:
        return (self.residual(features) + self.shortcut(features)).relu_()


def resnet50() -> Any:
    layers = [_convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, padding=1)]
    inputs = 64
    for width, blocks, stride in _STAGES:
        for block in range(blocks):
            layers.append(_Bottleneck(inputs, width, 1 if block else stride))
            inputs = _EXPANSION * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))
