"""The settings of both back ends. clutter.cu repeats them."""

CELL = 4  # Pixels a side. A cell's mean is free of most of the sensor's grain.
AREA_RADIUS = 4  # In cells, so that a dark area is at least 36 pixels wide, which no stroke is.
MARGIN = 2  # In cells, for the blurred edge between a dark area and the paper.
# The brighter an area, the flatter it must be, or it could be faint writing on dark paper.
BRIGHTEST_AREA, RANGE_WEIGHT = 128, 3
INK_CONTRAST = 8

SAMPLES_A_SIDE = 24
RUN_PER_RISE = 40  # Lines are sought level and 1.4 degrees to either side.
MOST_GAPS = 2  # Of a line's samples, without ink.
MOST_NOT_THIN = 18  # Of a broken line's samples, without thin ink.
