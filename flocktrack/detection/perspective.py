"""Without a calibration, the animals themselves show how the ground recedes up the picture."""

from collections.abc import Sequence

import numpy as np

from flocktrack.detection.blobs import Blob
from flocktrack.records.view import View

CLEAR_TREND = 0.75  # the correlation between an animal's size and its row
MOST = 4.0  # times the usual area that is ever allowed for


def with_perspective(view: View, samples: Sequence[Sequence[Blob]], scale: int) -> View:
    """The view, weighted so that an animal has the same area near and far. Only telling bodies apart uses this."""
    singles = [sorted(blobs, key=lambda blob: blob.pixels)[len(blobs) // 3] for blobs in samples if len(blobs) >= 5]
    if len(singles) < 6:
        return view
    rows, sizes = np.array([((blob.box[1] + blob.box[3]) * scale / 2, blob.pixels ** (1 / 3)) for blob in singles]).T
    if np.ptp(rows) < len(view.arena) / 20 or not np.ptp(sizes) or np.corrcoef(rows, sizes)[0, 1] < CLEAR_TREND:
        return view
    # A patch of ground covers pixels in proportion to the cube of its distance below the horizon.
    trend = np.polyval(np.polyfit(rows, sizes / np.median(sizes), 1), np.arange(len(view.pixel_areas)) * view.cell)
    return view._replace(pixel_areas=view.pixel_areas / (trend**3).clip(1 / MOST, MOST)[:, None])
