"""Sheets of nonsense text, set in type: as print, or bent into a stand-in for the hands that the real pages lack."""

import unicodedata
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONT_FOLDER = Path("/usr/share/fonts")
# Debian's packages, each with the files that are used.
PRINT_FONTS = {
    "fonts-urw-base35": ("C059-*.otf", "Nimbus*.otf", "P052-*.otf", "URW*.otf"),
    "fonts-liberation": ("Liberation*.ttf",),
    "fonts-dejavu-core": ("DejaVuSans.ttf", "DejaVuSerif.ttf", "DejaVuSans-Bold.ttf", "DejaVuSansMono.ttf"),
    "fonts-ebgaramond": ("EBGaramond12-Regular.otf", "EBGaramond08-Regular.otf"),
    "fonts-oldstandard": ("OldStandard-*.ttf",),
    "fonts-cmu": ("cmunrm.ttf", "cmunbx.ttf", "cmuntt.ttf", "cmunss.ttf"),
    "fonts-lato": ("Lato-Regular.ttf", "Lato-Bold.ttf", "Lato-Light.ttf", "Lato-Heavy.ttf"),
    "fonts-noto-core": ("NotoSans-Regular.ttf", "NotoSans-Bold.ttf", "NotoSerif-Regular.ttf", "NotoSerif-Bold.ttf"),
}
HAND_FONTS = {
    "fonts-bwht": ("BecauseWe*.otf",),
    "fonts-comic-neue": ("ComicNeue-Light*.otf", "ComicNeue-Regular.otf"),
    "fonts-breip": ("Breip.ttf",),
    "fonts-dkg-handwriting": ("dkg.ttf", "dkgIt.ttf"),
    "fonts-humor-sans": ("Humor-Sans.ttf",),
    "fonts-sjfonts": ("Delphine.ttf", "SteveHand.ttf"),
    "fonts-rufscript": ("Rufscript*.ttf",),
    "fonts-ecolier-court": ("Ecolier-court.ttf",),
}
# A font of fonts-noto-core, and the first and last code point of the letters to draw.
SCRIPTS = (
    ("NotoNaskhArabic-Regular.ttf", 0x627, 0x64A),
    ("NotoNastaliqUrdu-Regular.ttf", 0x627, 0x64A),
    ("NotoSerifHebrew-Regular.ttf", 0x5D0, 0x5EA),
    ("NotoRashiHebrew-Regular.ttf", 0x5D0, 0x5EA),
    ("NotoSansSyriac-Regular.ttf", 0x710, 0x72C),
    ("NotoSerifDevanagari-Regular.ttf", 0x915, 0x939),
    ("NotoSansDevanagari-Regular.ttf", 0x915, 0x939),
    ("NotoSerifBengali-Regular.ttf", 0x995, 0x9B9),
    ("NotoSerifTibetan-Regular.ttf", 0xF40, 0xF68),
    ("NotoSerifTamil-Regular.ttf", 0xB85, 0xBB9),
    ("NotoSerifMyanmar-Regular.ttf", 0x1000, 0x1021),
    ("NotoSerifEthiopic-Regular.ttf", 0x1200, 0x1357),
    ("NotoSerifArmenian-Regular.ttf", 0x561, 0x586),
    ("NotoSansCoptic-Regular.ttf", 0x2C80, 0x2CB1),
    ("NotoSans-Italic.ttf", 0x3B1, 0x3C9),
    ("NotoSans-Regular.ttf", 0x391, 0x3A9),
    ("NotoSerifTangut-Regular.ttf", 0x17000, 0x17400),  # built of strokes as Chinese is
)
SIDE = 900
_EM = 40
_LETTERS = list("eeeeeeeeeeeetttttttaaaaaaaaoooooooiiiiiiinnnnnnnsssssssrrrrrrhhhlllllddddcccuuuummmppffggwybvkqxz")


class Fonts:
    """Raises a FileNotFoundError that names the packages to install."""

    def __init__(self) -> None:
        wanted = PRINT_FONTS | HAND_FONTS
        if absent := [name for name, patterns in wanted.items() if not all(map(_files, patterns))]:
            raise FileNotFoundError(f"training the finder needs the fonts of Debian's {' '.join(absent)}")
        self._print, self._hands = (
            [file for patterns in fonts.values() for pattern in patterns for file in _files(pattern)]
            for fonts in (PRINT_FONTS, HAND_FONTS)
        )
        self._scripts = [(_files(name)[0], _letters(first, last)) for name, first, last in SCRIPTS]

    def printed(self, random: np.random.Generator) -> np.ndarray:
        """The ink, as 255 on 0."""
        return _typeset(self._print[random.integers(len(self._print))], _LETTERS, random.uniform(1.05, 1.9), random)

    def written(self, random: np.random.Generator) -> np.ndarray:
        font, letters = self._scripts[random.integers(len(self._scripts))]
        if (kind := random.random()) < 0.55:  # Some scribes' letters are a printer's, only less steady.
            fonts = self._hands if kind < 0.3 else self._print
            font, letters = fonts[random.integers(len(fonts))], _LETTERS
        return _unsteady(_typeset(font, letters, random.uniform(1.1, 2.2), random), random)


def _files(pattern: str) -> list[Path]:
    return sorted(FONT_FOLDER.rglob(pattern))


def _letters(first: int, last: int) -> list[str]:
    return [letter for letter in map(chr, range(first, last + 1)) if unicodedata.category(letter) in ("Ll", "Lu", "Lo")]


def _typeset(file: Path, letters: list[str], leading: float, random: np.random.Generator) -> np.ndarray:
    sheet, font = Image.new("L", (SIDE, SIDE)), ImageFont.truetype(file, _EM)
    is_latin = letters is _LETTERS
    capitals, digits = (random.choice([0, 0.05, 1], p=[0.5, 0.4, 0.1]) * is_latin, 0.05 * is_latin)

    def word() -> str:
        text = "".join(letters[index] for index in random.integers(len(letters), size=random.integers(1, 10)))
        if random.random() < digits:
            return str(random.integers(10 ** random.integers(1, 6)))
        if is_latin and random.random() < 0.15:
            text = text.capitalize() + ".,:  "[random.integers(5)].strip()
        return text.upper() if random.random() < capitals else text

    for baseline in np.arange(_EM, SIDE, _EM * leading):
        ImageDraw.Draw(sheet).text((4, round(baseline)), " ".join(word() for _ in range(13)), 255, font, anchor="ls")
    return np.array(sheet)


def _unsteady(sheet: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Bends the letters, words and lines, slants them, and varies the pen's width."""
    x, y = np.meshgrid(*[np.arange(SIDE, dtype=np.float32)] * 2)
    x += random.uniform(-0.1, 0.35) * random.integers(2) * (y - SIDE / 2)
    unsteadiness = random.uniform(0.7, 1.5)
    for wavelength, amplitude in (0.3, 0.025), (0.8, 0.045), (4, 0.08):
        for axis in x, y:
            axis += smooth_noise(sheet.shape, wavelength * _EM, random) * np.float32(unsteadiness * amplitude * _EM)
    bent = cv2.GaussianBlur(cv2.remap(sheet, x, y, cv2.INTER_LINEAR), (0, 0), random.uniform(0.8, 1.3))
    edge = random.uniform(70, 140) + 15 * smooth_noise(sheet.shape, _EM / 2, random)
    return np.clip((bent - edge) * 4 + 128, 0, 255).astype(np.uint8)


def smooth_noise(
    shape: tuple[int, ...], wavelength: float | tuple[float, float], random: np.random.Generator
) -> np.ndarray:
    """float32 of about unit deviation. Two wavelengths are those down and across."""
    coarse = np.ceil(np.divide(shape, np.maximum(wavelength, 1))).astype(int) + 1
    return cv2.resize(random.standard_normal(coarse, np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)
