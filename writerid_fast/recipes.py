"""Recipes: every setting that training depends on, as data that a model file stores."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from .network.schedule import PAPER_SCHEDULE, Schedule

PROTOCOLS = ("train-only", "collection")


@dataclass(frozen=True)
class Contours:
    """Patches at points along the outlines of the ink, resized so that the scan's resolution drops out."""

    count: int = 4_000
    # The stroke spacing, in a patch's pixels, at a zoom of 1. The points take the zooms in turn.
    spacing: float = 19.0
    zooms: tuple[float, ...] = (0.7, 1.0, 1.4)
    # A patch with a larger share of ink is dropped: it shows a blot, a painted initial or the edge of the page.
    max_ink: float = 0.6

    def __post_init__(self) -> None:
        object.__setattr__(self, "zooms", tuple(self.zooms))  # JSON gives a list.
        if not (self.count >= 1 and self.spacing > 0 and self.zooms and all(zoom > 0 for zoom in self.zooms)):
            raise ValueError(f"count, spacing and one or more zooms must all be positive, unlike in {self}")
        if not 0 < self.max_ink <= 1:
            raise ValueError(f"max_ink must be above 0 and at most 1, not {self.max_ink}")


@dataclass(frozen=True)
class Recipe:
    """The defaults are the standard pipeline of Christlein et al. (2017), on a shorter training schedule."""

    name: str = "paper"
    # Where patches are cut. None is the paper's way: at R-SIFT keypoints, at the size of the scan.
    contours: Contours | None = None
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
    power: float = 0.5
    n_components: int | None = None
    epsilon: float = 1e-3
    # "project" keeps only those directions; "shrink" keeps all others too.
    whitening: Literal["project", "shrink"] = "project"
    # "shrink" also damps what differs between a page and simulated rescans of its parts, with this weight.
    rescans: int = 0
    damping: float = 0.0
    # How `evaluate` ranks unless told: under "collection" it also whitens and re-ranks on the searched pages.
    protocol: Literal["train-only", "collection"] = "train-only"

    def __post_init__(self) -> None:
        for name in ("n_samples", "sift_dimensions", "n_classes", "n_codebooks", "n_clusters", "n_components"):
            value = getattr(self, name)
            if value is not None and not value >= 1:
                raise ValueError(f"{name} must be at least 1, not {value}")
        for name in ("max_ratio", "power"):
            if not 0 < getattr(self, name) <= 1:
                raise ValueError(f"{name} must be above 0 and at most 1, not {getattr(self, name)}")
        if self.depth < 8 or self.depth % 6 != 2:
            raise ValueError(f"depth must be 6n + 2, such as 8, 14 or 20, not {self.depth}")
        for name in ("epsilon", "rescans", "damping"):
            if not getattr(self, name) >= 0:
                raise ValueError(f"{name} must not be negative, but is {getattr(self, name)}")
        for name, choices in (("whitening", ("project", "shrink")), ("protocol", PROTOCOLS)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        if self.whitening == "shrink" and not self.epsilon:
            raise ValueError("epsilon must be positive where whitening is 'shrink'")
        if self.rescans and self.whitening != "shrink":
            raise ValueError(f"rescans need whitening 'shrink', not {self.whitening!r}")

    @classmethod
    def from_dict(cls, settings: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        contours = settings.get("contours")
        parts: dict[str, Any] = {
            "schedule": Schedule(**settings["schedule"]),
            "contours": contours and Contours(**contours),
        }
        return cls(**settings | parts)


_DEFAULT = Recipe(
    "default",
    contours=Contours(),
    depth=8,
    n_codebooks=2,
    power=0.3,
    n_components=256,
    epsilon=2e-4,
    whitening="shrink",
    rescans=2,
    damping=4.0,
    protocol="collection",
)
RECIPES = {recipe.name: recipe for recipe in (_DEFAULT, Recipe(), Recipe("paper-schedule", schedule=PAPER_SCHEDULE))}


def get_recipe(recipe: str | Recipe) -> Recipe:
    """The recipe of that name, or the one given."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe not in RECIPES:
        raise ValueError(f"recipe must be a Recipe or one of {', '.join(RECIPES)}, not {recipe!r}")
    return RECIPES[recipe]
