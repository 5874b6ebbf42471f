"""Shapes as lists of the pixels that they touch, so that all of a frame's shapes are drawn in a few array calls."""

import numpy as np

from flocktrack.records.arrays import Array

SOFTNESS = 1.4  # pixels over which an edge fades


class Fragments:
    """The pixels of a picture of `size` that swept ellipses cover, with one entry for each shape at each pixel.

    `centres` (n), `axes` (n, k) and `sweeps` (n) are complex, in pixels. The ellipse is the image of a ball whose k
    half axes fall on `axes`. An entry has the number of its `shape`, a flat `pixel` index and its `cover`, up to 1.
    `u` and `v` are its place where the ellipse is the unit circle, and `radius` its distance from the sweep there.
    """

    def __init__(
        self, size: tuple[int, int], centres: Array, axes: Array, sweeps: Array, softness: Array | float = SOFTNESS
    ) -> None:
        # u = a x and v = b x + c y turn the ellipse into the unit circle (the inverse of its Cholesky factor).
        xx, xy, yy = (axes.real**2).sum(1) + 1e-6, (axes.real * axes.imag).sum(1), (axes.imag**2).sum(1) + 1e-6
        a, c = xx**-0.5, (yy - xy**2 / xx) ** -0.5
        b = -c * xy / xx
        self.u_axes, self.v_axes = a[:, None] * axes.real, b[:, None] * axes.real + c[:, None] * axes.imag
        self.u_sweeps, self.v_sweeps = a * sweeps.real, b * sweeps.real + c * sweeps.imag

        middles = np.array([centres.real, centres.imag])
        reaches = np.sqrt([xx, yy]) + np.abs([sweeps.real, sweeps.imag]) + softness / 2
        bounds = np.ceil([middles - reaches, middles + reaches]).clip(0, np.array(size)[:, None]).astype(np.int32)
        (left, top), (widths, heights) = bounds[0], bounds[1] - bounds[0]
        counts = widths * heights
        shape = np.arange(len(counts)).repeat(counts)
        within = np.arange(len(shape), dtype=np.float32) if len(shape) < 2**22 else np.arange(len(shape), dtype=float)
        lengths = self.u_sweeps**2 + self.v_sweeps**2 + 1e-9
        columns = [counts.cumsum() - counts, widths, left - middles[0], top - middles[1], a, b, c]
        columns += [self.u_sweeps, self.v_sweeps, lengths, softness + 0 * a]
        first, width, x, y, a, b, c, du, dv, length, soft = np.array(columns, within.dtype).repeat(counts, 1)
        within -= first
        row = np.floor((within + 0.5) / width)
        column = within - row * width
        u, v = a * (x + column), b * (x + column) + c * (y + row)

        along = ((u * du + v * dv) / length).clip(-1, 1)
        p, q = u - along * du + 1e-4, v - along * dv
        radius = np.sqrt(p * p + q * q)
        inside = (1 - radius) * radius / (np.sqrt((a * p + b * q) ** 2 + (c * q) ** 2) + 1e-12)  # pixels from the edge
        cover = np.minimum(inside / soft + 0.5, 1)
        kept = np.flatnonzero(cover > 0)
        self.shape, self.cover, self.u, self.v, self.radius = shape[kept], cover[kept], u[kept], v[kept], radius[kept]
        self.pixel = (top * size[0] + left)[self.shape] + row[kept].astype(int) * size[0] + column[kept].astype(int)

    def each(self, *columns: Array) -> Array:
        """Values for each shape as values for each entry: one row a column."""
        return np.array(columns, np.float32).take(self.shape, axis=1)


def blend(picture: Array, pixel: Array, cover: Array, colours: Array, depth: Array) -> None:
    """Lay (3, m) BGR `colours` over a picture, those of least `depth` on top. A grey picture takes the first row."""
    if not len(pixel):
        return
    order = (pixel + (depth - depth.min()).astype(float) / (1.01 * np.ptp(depth) + 1e-9)).argsort()
    pixel, cover, flat = pixel[order], cover[order], pixels_of(picture)
    new = np.append(True, pixel[1:] != pixel[:-1])
    stack, firsts = new.cumsum() - 1, np.flatnonzero(new)
    passed = np.log1p(-0.99999 * cover.astype(float))
    before = passed.cumsum() - passed
    shares = cover * np.exp(before - before[firsts][stack])  # what the nearer entries at the same pixel let through
    left, pixel = 1 - np.bincount(stack, shares), pixel[firsts]
    for plane, values in zip(flat.T, colours, strict=False):
        plane[pixel] = np.minimum(plane[pixel] * left + np.bincount(stack, shares * values[order]) + 0.5, 255)


def pixels_of(picture: Array) -> Array:
    """A view with one row a pixel."""
    return picture.reshape(picture.shape[0] * picture.shape[1], -1)
