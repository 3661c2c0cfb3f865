"""Writes synthetic label maps of fields, ponds and barns, and two models' maps of the same tiles."""

from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent
SIDE, VOID = 96, 255
FIELD, POND, BARN = range(3)
random = np.random.default_rng(0)
y, x = np.ogrid[:SIDE, :SIDE]


def tile(pond, barn, rim=0):
    """A pond is a centre and a radius, and a barn a centre and half a side. The pond's `rim` is void."""
    pixels = np.full((SIDE, SIDE), FIELD, np.uint8)
    distance = np.hypot(x - pond[0], y - pond[1])
    pixels[distance < pond[2] + rim] = VOID
    pixels[distance < pond[2]] = POND
    pixels[np.maximum(abs(x - barn[0]), abs(y - barn[1])) < barn[2]] = BARN
    return pixels


for number in range(16):
    pond = np.append(random.uniform(20, 76, 2), random.uniform(10, 24))
    barn = np.append(random.uniform(12, 84, 2), random.uniform(6, 12))
    maps = {f"truth/{'north' if number % 2 else 'south'}": tile(pond, barn, rim=1)}
    for model, error in (("candidate", 0.9), ("production", 1.4)):
        maps[model] = tile(pond + random.normal(0, error, 3), barn + random.normal(0, error, 3))
    for folder, pixels in maps.items():
        (HERE / folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(HERE / folder / f"tile_{number:02}.png", optimize=True)
