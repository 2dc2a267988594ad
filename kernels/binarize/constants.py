"""The numbers that both back ends of `binarize` share."""

PAPER_WINDOW = 41
# Contrast is not amplified beyond this, so noise in a black scanner bed stays paper and nothing divides by zero.
DARKEST_PAPER = 32
# Ink is darker than this share (of 255) of its paper. Otsu alone would split the grain of a blank page.
FAINTEST_THRESHOLD = 39
