"""Trains the three networks that find the handwriting on a page. Only the bundled model is built this way."""
