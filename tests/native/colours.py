"""An image for the tests of colour changes."""

import numpy as np


def many_colours(width=211):
    """Greys, pure hues, ties between channels and random colours."""
    levels = np.array([0, 1, 2, 3, 51, 85, 102, 127, 128, 170, 204, 253, 254, 255], np.uint8)
    lattice = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
    pixels = np.random.RandomState(0).randint(256, size=(101 * width, 3), dtype=np.uint8)
    pixels[: len(lattice)] = lattice
    return pixels.reshape(-1, width, 3)
