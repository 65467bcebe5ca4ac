"""The files that the pickles refer to, beside those of `inputs`."""

import pickle
import shutil

from .. import DATA, images, inputs, stored


def write(folder):
    inputs.write(folder)
    stored.class_folders(folder / "pets")
    for path in (DATA / "pickles" / "packed").iterdir():
        shutil.copy(path, folder)
    encoded = [images.read(name) for name in images.SIZES][:4]
    (folder / "pairs.bin").write_bytes(pickle.dumps((encoded, [True, False]), 4))
    (folder / "ids.lst").write_text("".join(f"{n}\t{n % 7}\t{n}.jpg\n" for n in range(200)))
    return folder
