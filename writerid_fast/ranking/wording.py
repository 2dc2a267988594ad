"""Probabilities as people read them, the same in the terminal and in the reports."""

_WORDS = (
    (0.95, "Very probably one hand"),
    (0.75, "Probably one hand"),
    (0.25, "Cannot tell"),
    (0.05, "Probably different hands"),
    (0.0, "Very probably different hands"),
)


def percent(probability: float) -> str:
    """Never a rounded certainty."""
    return "under 1%" if probability < 0.01 else f"{min(probability, 0.99):.0%}"


def in_words(same_hand: float) -> str:
    """The probability that two pieces of writing share a hand."""
    words = next(words for least, words in _WORDS if same_hand >= least)
    return f"{words} ({percent(same_hand)} that they are one)"
