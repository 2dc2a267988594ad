"""Spoken words as the study wants them: mono waves of one rate and length, or their log spectrograms."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import signal
from scipy.io import wavfile

SAMPLE_RATE = 8000
FRAME = 256
# A study of single words: one long recording would pad all the others with minutes of silence.
MAX_SECONDS = 10


def read_wave(path: Path) -> np.ndarray:
    """Read a WAV file as mono at SAMPLE_RATE, with zero mean and a peak of one."""
    rate, samples = wavfile.read(path)
    if len(samples) > MAX_SECONDS * rate:
        raise ValueError(f"it lasts {len(samples) / rate:.0f} s, and a word may last {MAX_SECONDS} s")
    if len(samples) == 0 or not np.isfinite(samples).all():
        raise ValueError("it holds no sound")
    mono = samples.reshape(len(samples), -1).mean(axis=1, dtype=np.float64)
    if np.ptp(mono) == 0:
        raise ValueError("it is silent")
    wave = signal.resample_poly(mono - mono.mean(), SAMPLE_RATE, rate)
    return (wave / np.abs(wave).max()).astype(np.float32)


def pad_with_silence(waves: Sequence[np.ndarray]) -> np.ndarray:
    """Add silence at the end, up to one whole number of frames for all: (waves, FRAME, frames)."""
    frames = -(-max(len(wave) for wave in waves) // FRAME)
    padded = np.stack([np.pad(wave, (0, frames * FRAME - len(wave))) for wave in waves])
    return padded.reshape(len(waves), frames, FRAME).transpose(0, 2, 1)


def log_spectrograms(waves: np.ndarray, floor: float = 0.05) -> np.ndarray:
    """Turn framed waves into (waves, frequencies, frames), where silence is zero and nothing is negative."""
    window = signal.get_window("hann", FRAME)[:, None]
    return np.log1p(np.abs(np.fft.rfft(waves * window, axis=1)) / floor).astype(np.float32)
