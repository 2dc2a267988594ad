"""What a collection keeps on disk: the catalogue, which is its only truth, and caches."""
