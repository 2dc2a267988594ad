"""Adding pages and labels to a collection."""
