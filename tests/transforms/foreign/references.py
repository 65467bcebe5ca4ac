"""Pipelines that do what those of torchvision's reference scripts do. It needs torchvision."""

import torch
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

MEAN = (123.0, 117.0, 104.0)


class Preset:
    def __init__(self, steps):
        self.transforms = v2.Compose(steps)

    def __call__(self, img, target):
        """A docstring must not hide what it does."""
        return self.transforms(img, target)


class PadIfSmaller(v2.Transform):
    def __init__(self, size, fill=0):
        super().__init__()
        self.size, self.fill = size, fill if isinstance(fill, dict) else {"others": fill}

    def make_params(self, sample):
        return {"lacking": [max(self.size - edge, 0) for edge in v2.query_size(sample)[::-1]]}

    def transform(self, value, params):
        fill = self.fill.get(type(value), self.fill["others"])
        return F.pad(value, [0, 0, *params["lacking"]], fill)


class FixedSizeCrop(torch.nn.Module):
    def __init__(self, size, fill=0, padding_mode="constant"):
        super().__init__()
        self.crop_height, self.crop_width = size
        self.fill, self.padding_mode = fill, padding_mode

    def corner(self, slack):
        share = torch.rand(1) if any(slack) else 0
        return [int(edge * share) for edge in slack]

    def forward(self, image, target):
        size, wanted = F.get_size(image), (self.crop_height, self.crop_width)
        kept = list(map(min, size, wanted))
        window = *self.corner([size[0] - kept[0], size[1] - kept[1]]), *kept
        padding = [0, 0, wanted[1] - kept[1], wanted[0] - kept[0]]
        image = F.pad(F.crop(image, *window), padding, self.fill)
        target = dict(target)
        for key in {"boxes", "masks"} & set(target):
            target[key] = F.pad(F.crop(target[key], *window), padding)
        has_area = (target["boxes"][:, :2] < target["boxes"][:, 2:]).all(dim=1)
        for key in {"boxes", "labels", "masks"} & set(target):
            rows = target[key][has_area]
            target[key] = rows if key == "labels" else tv_tensors.wrap(rows, like=target[key])
        return image, target


def detection(name, to_image_first=False, size=96):
    fill = {tv_tensors.Mask: 0, "others": MEAN}
    steps = {
        "hflip": [],
        "ssdlite": [v2.RandomIoUCrop()],
        "ssd": [v2.RandomPhotometricDistort(), v2.RandomZoomOut(fill), v2.RandomIoUCrop()],
        "lsj": [v2.ScaleJitter((size, size)), FixedSizeCrop((size, size), MEAN)],
        "multiscale": [v2.RandomShortestSize(range(size // 2, size, size // 16), size * 5 // 4)],
    }[name]
    steps = [*steps, v2.RandomHorizontalFlip()]
    steps.insert(0 if to_image_first else len(steps), v2.ToImage())
    boxes = [v2.ConvertBoundingBoxFormat("XYXY"), v2.SanitizeBoundingBoxes()]
    return Preset([*steps, v2.ToDtype(torch.float, scale=True), *boxes, v2.ToPureTensor()])


def segmentation(to_image_first=False, base_size=70, crop_size=64, interpolation="bilinear"):
    steps = [
        v2.RandomResize(base_size // 2, base_size * 2, interpolation),
        v2.RandomHorizontalFlip(),
        PadIfSmaller(crop_size, {tv_tensors.Mask: 255, "others": 0}),
        v2.RandomCrop(crop_size),
    ]
    steps = [v2.ToImage(), *steps] if to_image_first else [*steps, v2.PILToTensor()]
    image = tv_tensors.Image if to_image_first else torch.Tensor
    types = {image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}
    normalise = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    return Preset([*steps, v2.ToDtype(types, scale=True), normalise, v2.ToPureTensor()])
