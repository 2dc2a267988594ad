"""Simulates what a page holds besides handwriting. Sizes are in stroke spacings, and `unit` is one in pixels.

A ground is float32 brightness from 0 to 1. All else is a uint8 layer of ink, as 255 on 0.
"""

import cv2
import numpy as np
from numpy.random import Generator

from .lettering import smooth_noise

Shape = tuple[int, ...]
_INK = (255,)


def log_uniform(random: Generator, least: float, most: float) -> float:
    return least * (most / least) ** random.random()


def paper(shape: Shape, unit: float, random: Generator) -> np.ndarray:
    """Unevenly lit and mottled."""
    ground = 1 + random.uniform(0, 0.08) * smooth_noise(shape, 25 * unit, random)
    ground += log_uniform(random, 0.003, 0.05) * smooth_noise(shape, log_uniform(random, 0.15, 3) * unit, random)
    return ground * np.float32(random.uniform(0.5, 0.95))


def papyrus(shape: Shape, unit: float, random: Generator) -> np.ndarray:
    """Dark, with fibres that run mostly one way, and a few of them darker."""
    ground, coarseness = paper(shape, unit, random) * np.float32(random.uniform(0.55, 0.9)), random.uniform(0.02, 0.07)
    flip = slice(None, None, random.choice([1, -1], p=[0.7, 0.3]))
    for width, length, share in (0.08, 2, 1), (0.25, 6, 0.8), (1, 20, 0.6), (3, 0.15, 0.4):
        wavelengths = (width * unit * random.uniform(0.7, 1.5), length * unit)[flip]
        ground *= 1 + np.float32(coarseness * share) * smooth_noise(shape, wavelengths, random)
    dark = smooth_noise(shape, (0.12 * unit, random.uniform(2, 8) * unit)[flip], random)
    return ground * (1 - np.clip(dark - random.uniform(1.2, 2.2), 0, 1) * np.float32(random.uniform(0.2, 0.7)))


def holes(shape: Shape, unit: float, random: Generator) -> np.ndarray:
    """Ragged gaps of all sizes, which may take a whole side of the sheet."""
    depth = smooth_noise(shape, log_uniform(random, 3, 30) * unit, random)
    depth += random.uniform(0.2, 0.9) * smooth_noise(shape, (unit, log_uniform(random, 0.5, 3) * unit), random)
    depth += 0.2 * smooth_noise(shape, 0.25 * unit, random)
    return np.clip((depth - random.uniform(0.6, 2.2)) * 2000, 0, 255).astype(np.uint8)


def specks(shape: Shape, unit: float, random: Generator) -> np.ndarray:
    depth = smooth_noise(shape, log_uniform(random, 0.1, 0.8) * unit, random)
    depth += random.uniform(0, 0.8) * smooth_noise(shape, 8 * unit, random)
    return np.clip((depth - random.uniform(1.3, 2.8)) * log_uniform(random, 150, 900), 0, 255).astype(np.uint8)


def ruling(shape: Shape, unit: float, random: Generator) -> np.ndarray:
    """Ruled, squared or dotted lines, a little askew."""
    layer, reach = np.zeros(shape, np.uint8), max(shape)
    pitch, width = log_uniform(random, 1.2, 7) * unit, max(1, round(log_uniform(random, 0.04, 0.2) * unit))
    tilt = np.radians(random.normal(0, random.choice([0.5, 3])))
    quarters = [(0,), (0, 1), (1,)][random.choice(3, p=[0.45, 0.45, 0.1])]
    for quarter in quarters:
        along = np.array([np.cos(tilt + quarter * np.pi / 2), np.sin(tilt + quarter * np.pi / 2)])
        apart = pitch * (random.uniform(2, 8) if quarter and random.random() < 0.3 else 1)
        for offset in np.arange(-reach + random.uniform(0, apart), reach, apart):
            middle = np.array(shape[::-1]) / 2 + offset * along[::-1] * (-1, 1)
            start, end = (np.rint(16 * (middle + sign * reach * along)).astype(int).tolist() for sign in (-1, 1))
            cv2.line(layer, start, end, _INK, width, cv2.LINE_AA, 4)
    if len(quarters) == 1 and random.random() < 0.25:
        layer[:, np.arange(shape[1]) / (random.uniform(0.3, 0.9) * unit) % 1 > 0.5] = 0
    return layer


def stamp(printed: np.ndarray, side: int, random: Generator) -> np.ndarray:
    """A worn ring or box of `side` pixels with lettering, cut from a `printed` sheet, at any angle."""
    size, middle, width = 300, (150, 150), int(random.integers(2, 7))
    inner = cv2.resize(printed[: (cut := int(random.uniform(220, 500))), :cut], (size, size))
    layer: np.ndarray = np.zeros((size, size), np.uint8)
    if random.random() < 0.7:
        band = np.zeros((900, 150), np.uint8)
        band[:, 92:138] = printed[4:50, :900].T[:, ::-1]
        layer = cv2.warpPolar(band, (size, size), middle, 150, cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS)
        if random.random() < 0.5:  # An emblem.
            inner = (smooth_noise((size, size), random.uniform(5, 14), random) > 0.4) * np.uint8(255)
        layer = np.maximum(layer, np.minimum(inner, cv2.circle(np.zeros_like(layer), middle, 80, _INK, -1)))
        for radius in (144, 88, 136)[: random.integers(1, 4)]:
            cv2.circle(layer, middle, radius, _INK, width, cv2.LINE_AA)
    else:
        layer[95:205, 25:275] = inner[:110, :250]
        cv2.rectangle(layer, (18, 88), (282, 212), _INK, width)
    turn = cv2.getRotationMatrix2D(middle, random.normal(0, 30), 1)
    turn[1] = turn[1] * (squash := random.choice([1, 0.7])) + [0, 0, 150 * (1 - squash)]
    worn = np.clip(smooth_noise((size, size), random.uniform(4, 60), random) + random.uniform(0.8, 2.5), 0, 1)
    return cv2.resize(
        (cv2.warpAffine(layer, turn, (size, size)) * worn).astype(np.uint8), (side, side), interpolation=cv2.INTER_AREA
    )


def drawing(shape: Shape, unit: float, random: Generator) -> np.ndarray:
    """A pen's long curves, as in tendrils and figures, with leaves, rings or hatching along them."""
    layer, width = np.zeros(shape, np.uint8), max(1, round(log_uniform(random, 0.06, 0.3) * unit))
    size, kind = log_uniform(random, 0.4, 2) * unit, random.integers(4)
    for _ in range(max(1, round(layer.size / unit**2 / log_uniform(random, 25, 150)))):
        bends = smooth_noise((1, 80), log_uniform(random, 10, 40), random)[0] * log_uniform(random, 0.02, 0.2)
        angles = random.uniform(0, 2 * np.pi) + bends.cumsum()
        steps = np.column_stack([np.cos(angles), np.sin(angles)])
        path = random.uniform(0, shape[::-1]) + (0.25 * unit * steps).cumsum(axis=0)
        lines = [path, path + size / 2 * steps[:, ::-1] * (-1, 1)][: random.integers(1, 3)]
        stops = range(0, len(path), int(random.integers(1, 3) if kind == 1 else random.integers(5, 20)))
        for stop in stops if kind else ():
            if kind == 1:
                lines.append(path[stop] + np.outer([0, 2 * size], steps[0]))
            else:
                axes = (size * random.uniform(0.2, 1, 2)).astype(int).tolist()
                centre, angle = path[stop].astype(int).tolist(), float(np.degrees(angles[stop]))
                cv2.ellipse(layer, centre, axes, angle, 0, 360, _INK, -1 if kind == 2 else width, cv2.LINE_AA)
        cv2.polylines(
            layer, [np.rint(16 * line).astype(np.int32) for line in lines], False, _INK, width, cv2.LINE_AA, 4
        )
    return layer


def chart(shape: Shape, unit: float, random: Generator) -> np.ndarray:
    """A colour chart, a ruler or a bar code."""
    layer, (height, width) = np.zeros(shape, np.uint8), shape
    kind = random.integers(3)
    pitch = max(2, round(unit * (log_uniform(random, 1, 6) if kind == 0 else log_uniform(random, 0.2, 1.2))))
    for number, left in enumerate(range(0, width, pitch)):
        if kind == 0:
            for top in range(0, height, pitch):
                layer[top : top + pitch * 7 // 8, left : left + pitch * 7 // 8] = random.integers(256)
        elif kind == 1:
            layer[
                : height // (1 if number % 10 == 0 else 2 if number % 5 == 0 else 3), left : left + 1 + pitch // 5
            ] = 255
        else:
            layer[:, left : left + random.integers(1, pitch + 1)] = 255
    return layer
