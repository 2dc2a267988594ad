"""The experiments of Christlein et al. (2017), each a recipe, on any pages. `run.reproduce` is the way in."""
