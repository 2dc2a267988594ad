"""Verdicts about hands: who wrote a page, which pages share a hand, and where it changes."""
