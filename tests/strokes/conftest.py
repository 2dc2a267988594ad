import cv2
import numpy as np
import pytest


@pytest.fixture
def letters(tmp_path, rng):
    """A folder of three classes, in several sizes, places and both polarities."""
    for letter in "HOX":
        (tmp_path / "letters" / letter).mkdir(parents=True)
        for number in range(7):
            zoom = 1 + number % 3
            image = np.full((60 * zoom, 80 * zoom), 255, np.uint8)
            origin = (int(rng.integers(5, 40)) * zoom, 45 * zoom)
            cv2.putText(image, letter, origin, cv2.FONT_HERSHEY_SIMPLEX, zoom * rng.uniform(1, 1.4), 0, 2 * zoom)
            cv2.imwrite(str(tmp_path / "letters" / letter / f"{number}.png"), 255 - image if number % 2 else image)
    return tmp_path / "letters"
