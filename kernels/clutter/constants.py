"""The settings of both back ends. clutter.cu repeats them."""

CELL = 4  # Pixels a side. A cell's mean is free of most of the sensor's grain.
AREA_RADIUS = 4  # In cells, so that a dark area is at least 36 pixels wide, which no stroke is.
MARGIN = 2  # In cells, for the blurred edge between a dark area and the paper.
BRIGHTEST_AREA = 110
FLATNESS = 32

SAMPLES_A_SIDE = 24
RUN_PER_RISE = 40  # Lines are sought level and 1.4 degrees to either side.
MOST_GAPS = 2  # Of a line's samples, without ink.
MOST_NOT_THIN = 18  # Of a broken line's samples, without thin ink.
INK, THIN_IN_Y, THIN_IN_X = 1, 2, 4
