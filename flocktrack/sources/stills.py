"""Decoding image files and the pages of a TIFF stack."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import IMAGEDESCRIPTION, STRIPBYTECOUNTS, STRIPOFFSETS, ImageFileDirectory_v2, TiffImageFile

from flocktrack.errors import FlocktrackError
from flocktrack.records.arrays import Array
from flocktrack.settings.config import MAX_PICTURE_SIDE
from flocktrack.sources.pictures import check_size

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM", "WEBP")
# The TIFF tags that say how a page's pixels are laid out and compressed.
_LAYOUT_TAGS = (256, 257, 258, 259, 262, 266, 274, 277, 278, 279, 284, 317, 320, 338, 339, 347, 530, 532)


class UnreadableImage(FlocktrackError):
    pass


def read_image(path: Path) -> Array:
    """An image file as an upright picture at its own depth: BGR if it has 8-bit colour, else grey."""
    with _decoding(path), path.open("rb") as file:
        return _picture(file, path)


class TiffStack:
    """The pages of one file. `cut` says that the list of them breaks off."""

    def __init__(self, path: Path) -> None:
        warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # we report a cut stack ourselves
        self._path, self._lock = path, Lock()
        self._pages: Image.Image | None = None
        self.count = 1
        with _decoding(path), Image.open(path, formats=_FORMATS) as pages:
            declared = re.search(r"^images=(\d+)", str(getattr(pages, "tag_v2", {}).get(IMAGEDESCRIPTION)), re.M)
            try:
                while True:
                    pages.seek(self.count)
                    self.count += 1
            except Exception as error:
                self.cut = not isinstance(error, EOFError)
        if declared and int(declared[1]) > self.count and not self.cut:
            raise FlocktrackError(
                f"{path}: ImageJ saved these {declared[1]} pictures in its own form for stacks over 4 GB. "
                "Save them as an image sequence."
            )

    def read(self, index: int) -> Array:
        with self._lock, _decoding(self._path):
            pages = self._pages = self._pages or Image.open(self._path, formats=_FORMATS)
            pages.seek(index)
            if isinstance(pages, TiffImageFile) and STRIPBYTECOUNTS in pages.tag_v2:
                return _picture(self._alone(pages.tag_v2), self._path)
            return _upright(pages, self._path)

    def close(self) -> None:
        with self._lock:
            if self._pages:
                self._pages.close()
            self._pages = None

    def _alone(self, tags: ImageFileDirectory_v2) -> BinaryIO:
        """A page as a file of its own. Left in the stack, libtiff would walk through all the others to reach it."""
        own, page = ImageFileDirectory_v2(prefix=tags.prefix), io.BytesIO()
        own.update({tag: tags[tag] for tag in _LAYOUT_TAGS if tag in tags})
        own[STRIPOFFSETS] = (0, *accumulate(tags[STRIPBYTECOUNTS][:-1]))
        own.save(page)
        with self._path.open("rb") as file:
            for start, length in zip(tags[STRIPOFFSETS], tags[STRIPBYTECOUNTS], strict=True):
                file.seek(start)
                if page.write(file.read(length)) < length:
                    raise EOFError
        return page


def _picture(file: BinaryIO, path: Path) -> Array:
    image = Image.open(file, formats=_FORMATS)
    if image.format == "TIFF" and getattr(image, "is_animated", False):
        raise FlocktrackError(f"{path}: this TIFF holds many pages where one picture is expected. Give it by itself.")
    if image.mode.startswith("RGB") and any(";16" in str(tile.args) for tile in image.tile):
        check_size(path, *image.size)
        file.seek(0)  # Pillow would keep only the upper 8 bits
        return np.asarray(cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_ANYDEPTH), np.uint16)
    return _upright(image, path)


def _upright(image: Image.Image, path: Path) -> Array:
    check_size(path, *image.size)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):
        return np.asarray(image).astype(np.uint16, copy=False)
    if image.mode in ("I", "F"):
        return np.nan_to_num(np.asarray(image, np.float32))
    if Image.getmodebase(image.mode) == "L":
        return np.asarray(image if image.mode == "L" else image.convert("L"))
    return np.asarray(cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR))


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except FlocktrackError, MemoryError:
        raise
    except Image.DecompressionBombError:
        raise FlocktrackError(f"{path}: past the limit of {MAX_PICTURE_SIDE} pixels a side. Scale it down.") from None
    except Exception as error:  # Pillow raises many kinds on a damaged file
        cause = getattr(error, "strerror", None) or "not an image, or a damaged one"
        raise UnreadableImage(f"{path}: cannot be read ({cause}). Check that it opens in a viewer.") from None
