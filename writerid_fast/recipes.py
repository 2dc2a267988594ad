"""Recipes: every setting that training depends on, as data that a model file stores."""

from dataclasses import dataclass, field

from .network.schedule import PAPER_SCHEDULE, Schedule


@dataclass(frozen=True)
class Recipe:
    """The defaults are the standard pipeline of Christlein et al. (2017), on a shorter training schedule."""

    name: str = "paper"
    # Surrogate classes: clusters of PCA-whitened RootSIFT descriptors.
    n_samples: int = 500_000
    sift_dimensions: int = 32
    n_classes: int = 5_000
    max_ratio: float = 0.9
    # The network.
    depth: int = 20
    schedule: Schedule = field(default_factory=Schedule)
    # m-VLAD and its whitening. None keeps every direction that the training pages span.
    n_codebooks: int = 5
    n_clusters: int = 100
    n_components: int | None = None
    epsilon: float = 1e-3

    def __post_init__(self) -> None:
        for name in ("n_samples", "sift_dimensions", "n_classes", "n_codebooks", "n_clusters", "n_components"):
            value = getattr(self, name)
            if value is not None and not value >= 1:
                raise ValueError(f"{name} must be at least 1, not {value}")
        if not 0 < self.max_ratio <= 1:
            raise ValueError(f"max_ratio must be above 0 and at most 1, not {self.max_ratio}")
        if self.depth < 8 or self.depth % 6 != 2:
            raise ValueError(f"depth must be 6n + 2, such as 8, 14 or 20, not {self.depth}")
        if not self.epsilon >= 0:
            raise ValueError(f"epsilon must not be negative, but is {self.epsilon}")


RECIPES = {recipe.name: recipe for recipe in (Recipe(), Recipe("paper-schedule", schedule=PAPER_SCHEDULE))}


def get_recipe(recipe: str | Recipe) -> Recipe:
    """The recipe of that name, or the one given."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe not in RECIPES:
        raise ValueError(f"recipe must be a Recipe or one of {', '.join(RECIPES)}, not {recipe!r}")
    return RECIPES[recipe]
