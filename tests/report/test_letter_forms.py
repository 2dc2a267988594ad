import base64
import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from writerid_fast.model.letter_forms import FORMS, find_letters, same_forms
from writerid_fast.pages import NoWritingError, read_pages
from writerid_fast.studies.demo.hands import Hand
from writerid_fast.views.pictures import form_picture
from writerid_fast.writing.straightening import corners_of, moved

LINE = 70


def forms_of(model, *pages, count=FORMS):
    return same_forms([find_letters(page, model) for page in pages], count)


def centre(form):
    return form.to_page[:2] @ (0.5, 0.5, 1)


def picture(page, form):
    file = base64.b64decode(form_picture(page, form).partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(file)).resize((32, 32), Image.Resampling.BOX))


def page_of_one_letter_a_line(letters, rng):
    hand = Hand.random(rng)
    lines = [replace(hand, letters=(hand.letters[letter],)).write_page(rng, 640, 100)[25:][:LINE] for letter in letters]
    return np.vstack(lines).clip(0, 205)


def test_three_hands_are_paired_on_the_same_letters(model, rng):
    found = []
    for _ in range(5):
        orders = [rng.permutation([0, 1, 3, 5, 8, 9, 11, 13]) for _ in range(3)]
        for column in forms_of(model, *(page_of_one_letter_a_line(order, rng) for order in orders), count=6):
            found.append({order[int(centre(form)[1]) // LINE] for order, form in zip(orders, column, strict=True)})
    agreed = [letters for letters in found if len(letters) == 1]
    assert len(agreed) > len(found) / 2  # By chance, 1 in 64 would.
    assert len(set.union(*agreed)) >= 5


@pytest.mark.parametrize("turns", [0, 1, 3])
def test_a_turned_skewed_and_enlarged_copy_gives_the_same_places_upright(model, data_folder, turns):
    page = next(read_pages(data_folder / "books/vlo41/f29r.webp"))[400:1000, 400:1200].copy()
    to_copy = cv2.getRotationMatrix2D((0, 0), 90 * turns + 4, 1.6)
    left, top, *size = cv2.boundingRect(moved(corners_of(page), to_copy))
    to_copy[:, 2] = -left, -top
    copy = cv2.warpAffine(page, to_copy, size, borderValue=int(np.median(page)))
    pairs = forms_of(model, page, copy)
    assert len(pairs) == FORMS
    for own, copied in pairs:
        assert np.linalg.norm(to_copy @ (*centre(own), 1) - centre(copied)) < 8
        x, y, width, height = copied.box
        assert x < centre(copied)[0] < x + width <= copy.shape[1] and y < centre(copied)[1] < y + height <= len(copy)
    likeness = [np.corrcoef(picture(page, own).ravel(), picture(copy, copied).ravel())[0, 1] for own, copied in pairs]
    assert np.median(likeness) > 0.6


def test_blots_are_not_shown_though_both_pages_have_them(model, drawn):
    blots = [(x, y) for x in (120, 330, 520) for y in (100, 210, 330)]
    pages = [page.copy() for page in drawn[0][:2]]
    for page in pages:
        for blot in blots:
            cv2.circle(page, blot, 12, 50, -1)
    forms = [form for pair in forms_of(model, *pages) for form in pair]
    assert min(np.linalg.norm(centre(form) - blots, axis=1).min() for form in forms) > 20


def test_only_the_selected_part_gives_forms(model, drawn):
    lower_half = np.array([[0], [255]], np.uint8)
    pairs = same_forms([find_letters(drawn[0][0], model, lower_half), find_letters(drawn[0][1], model)])
    assert min(centre(first)[1] for first, _ in pairs) > 210


def test_a_few_words_give_fewer_forms_and_a_blank_page_none(model, drawn):
    assert 0 < len(forms_of(model, drawn[0][0][35:85, :220], drawn[0][1])) < FORMS
    with pytest.raises(NoWritingError):
        find_letters(np.full((300, 300), 230, np.uint8), model)
