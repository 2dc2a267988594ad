"""The constants of the iteration, for both back ends. Distances are |X X' - I| in Frobenius's norm."""

MAX_STEPS = 40
"""Enough for any matrix that float32 can tell from a singular one."""
GUESS = 0.1
"""The assumed smallest singular value."""
SPENT = 0.99
FAR = 0.8
"""A guess that has grown past SPENT while the distance is still over FAR was too high."""
CLOSE = 1e-3
"""A step squares the distance, so one from here is the last."""
