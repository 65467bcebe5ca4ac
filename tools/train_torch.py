#!/usr/bin/env python3
"""Train a small ArcFace model in PyTorch on a face dataset. Without one, draw some faces.

It needs no MXNet. Under torchrun, the processes share each epoch. With --verify, each epoch ends
with the standard ten-fold accuracy on sets such as lfw.bin.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import cv2
import numpy as np
import torch
from torch import distributed, nn
from tqdm import tqdm

from gluon_records import RecordError, recordio
from gluon_records import transforms as T
from gluon_records.torch import DataLoader, ImageRecordDataset, VerificationDataset

EMBEDDING, SCALE, MARGIN = 128, 32.0, 0.3
FOLDS, THRESHOLDS = 10, np.arange(400) / 100


def draw_faces(path: Path, people: int = 24, each: int = 40) -> Path:
    """In the InsightFace layout: the images, the header record, and then the identities."""
    rng, end = np.random.default_rng(0), people * each + 1
    with recordio.MXIndexedRecordIO(path.with_suffix(".idx"), path, "w") as writer:
        for person in range(people):
            skin, eyes = rng.integers(60, 256, (2, 3)).tolist()
            width, gap, mouth = rng.integers((28, 10, 6), (46, 22, 22)).tolist()
            for key in range(1 + person * each, 1 + (person + 1) * each):
                image = rng.integers(0, 90, (112, 112, 3), np.uint8)
                x, y = rng.integers(50, 63, 2).tolist()
                cv2.ellipse(image, (x, y), (width, 46), 0, 0, 360, skin, -1)
                cv2.ellipse(image, (x, y + 20), (mouth, 5), 0, 0, 180, (0, 0, 90), -1)
                for side in (-gap, gap):
                    cv2.circle(image, (x + side, y - 12), 6, eyes, -1)
                writer.write_idx(key, recordio.pack_img((0, person, key, 0), image))
        writer.write_idx(0, recordio.pack((0, [end, end + people], 0, 0), b""))
        for person in range(people):
            images = [1 + person * each, 1 + (person + 1) * each]
            writer.write_idx(end + person, recordio.pack((0, images, end + person, 0), b""))
    return path


class ArcFace(nn.Module):  # type: ignore[misc]
    """Gives the cosine between each face and each identity."""

    def __init__(self, identities: int) -> None:
        super().__init__()
        layers = []
        for before, after in [(3, 16), (16, 32), (32, 64), (64, EMBEDDING)]:
            layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
        self.embed = nn.Sequential(*layers, nn.Flatten(), nn.Linear(EMBEDDING * 49, EMBEDDING))
        self.centres = nn.Parameter(torch.randn(identities, EMBEDDING) * 0.1)

    def forward(self, faces: Any) -> Any:
        return nn.functional.normalize(self.embed(faces)) @ nn.functional.normalize(self.centres).T


def margin_loss(cosines: Any, label: Any) -> Any:
    angles = cosines.gather(1, label[:, None]).clamp(-0.9999, 0.9999).acos()
    logits = cosines.scatter(1, label[:, None], (angles + MARGIN).clamp(max=np.pi).cos())
    return nn.functional.cross_entropy(SCALE * logits, label)


def accuracy(net: Any, loader: DataLoader, device: Any) -> float:
    counts = torch.zeros(2, device=device)
    with torch.no_grad():
        for batch in loader:
            right = net(batch[0].to(device)).argmax(1) == batch[1].to(device)
            real = right[: len(right) - batch.pad]  # so that each image counts once
            counts[0] += real.sum()
            counts[1] += len(real)
    if distributed.is_initialized():
        distributed.all_reduce(counts)
    return float(counts[0] / counts[1])


def ten_fold_accuracy(embeddings: Any, same: Any) -> tuple[float, float]:
    """The mean and the standard deviation over the folds. Rows 2i and 2i + 1 are pair i."""
    unit = nn.functional.normalize(embeddings.double())
    distances = (unit[0::2] - unit[1::2]).square().sum(1).numpy()
    folds = np.array_split(np.arange(len(same)), FOLDS)
    # How many pairs of each fold each threshold gets right.
    right = np.array([[np.sum((distances[f] < t) == same[f]) for t in THRESHOLDS] for f in folds])
    # Each fold is scored with the threshold that is best on the others, the lowest in a tie.
    best = (right.sum(0) - right).argmax(1)
    scores = right[np.arange(FOLDS), best] / [len(fold) for fold in folds]
    return float(scores.mean()), float(scores.std())


def embed_with_mirror(embed: Any, loader: DataLoader, device: Any) -> Any:
    """The two raw embeddings are added before they are scaled to unit length."""
    with torch.no_grad():
        batches = (data.to(device) for data, _ in loader)
        return torch.cat([(embed(data) + embed(data.flip(-1))).cpu() for data in batches])


def short_name(path: str) -> str:
    """Without the rest of a URL, which may hold a secret."""
    return os.path.basename(urlsplit(path).path)


def open_pairs(path: str) -> VerificationDataset:
    pairs = VerificationDataset(path)
    if len(pairs.same) < FOLDS:
        raise ValueError(f"{short_name(path)} has {len(pairs.same)} pairs; {FOLDS} folds need more")
    return pairs


def run(options: argparse.Namespace, device: Any, speaks: bool) -> None:
    faces = ImageRecordDataset(options.files, label="class", classes=options.classes)
    verification = [open_pairs(path) for path in options.verify]
    if len(faces) < 2 or faces.labels.min() < 0:
        raise ValueError("training needs two images or more, with identities numbered from 0")
    order = np.random.default_rng(0).permutation(len(faces))
    held = min(max(1, len(faces) // 10), 10_000)
    steps = [T.Resize(112), T.ToTensor(), T.Normalize(0.5, 0.5)]
    shared = {"batch_size": options.batch_size, "shard": "auto", "seed": options.seed}
    flipped = T.Compose([T.RandomFlipLeftRight(), *steps])
    train = DataLoader(faces.sample(order[held:]).transform(flipped), shuffle=True, **shared)
    val = DataLoader(faces.sample(order[:held]).transform(T.Compose(steps)), **shared)

    torch.manual_seed(options.seed)
    identities = int(faces.labels.max()) + 1
    if speaks:
        print(f"{len(faces):,} images of {identities:,} identities, on {device}")
    net = ArcFace(identities).to(device)
    model = nn.parallel.DistributedDataParallel(net) if distributed.is_initialized() else net
    optimiser = torch.optim.Adam(net.parameters(), options.lr)
    for epoch in range(1, options.epochs + 1):
        net.train()
        total = 0.0
        for data, label in tqdm(train, f"epoch {epoch}", leave=False, disable=not speaks or None):
            loss = margin_loss(model(data.to(device)), label.to(device))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item()
        share = accuracy(net.eval(), val, device)
        if speaks:
            print(f"epoch {epoch}: loss {total / len(train):.3f}, held-out accuracy {share:.1%}")
        for path, pairs in zip(options.verify, verification) if speaks else ():
            with DataLoader(pairs.transform_first(T.Compose(steps)), options.batch_size) as loader:
                embeddings = embed_with_mirror(net.embed, loader, device)
            mean, deviation = ten_fold_accuracy(embeddings, pairs.same)
            print(f"  {short_name(path)}: verification {mean:.2%} +- {deviation:.2%}")
    if speaks:
        print(train.stats())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", help=".rec files whose first label is the identity")
    add("--verify", nargs="+", default=[], metavar="BIN", help="score these after each epoch")
    add(
        "--classes",
        choices=["shared", "separate"],
        help="separate: the files hold different people under the same numbers (default: merge "
        "named classes by name)",
    )
    add("--epochs", type=int, default=4, help="default: 4")
    add("--batch-size", type=int, default=32, help="for each process (default: 32)")
    add("--lr", type=float, default=0.001, help="Adam's learning rate (default: 0.001)")
    add("--seed", type=int, default=0, help="default: 0")
    options = parser.parse_args()
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if "WORLD_SIZE" in os.environ:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        with tempfile.TemporaryDirectory() as folder:
            options.files = options.files or draw_faces(Path(folder, "faces.rec"))
            run(options, device, speaks=os.environ.get("RANK", "0") == "0")
    except (RecordError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
