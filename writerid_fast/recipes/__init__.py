"""Recipes: every setting that training depends on, as data that a model file stores."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from .schedule import PAPER_SCHEDULE, Schedule

PROTOCOLS = ("train-only", "collection")
# Each encoder with the power that it is usually normalised by.
USUAL_POWERS = {"vlad": 0.5, "vlad-intra": 1.0, "vlad-gmp": 0.5, "sum": 1.0, "fisher": 0.5, "supervector": 1.0}
CHOICES = {
    "keypoints": ("r-sift", "sift"),
    "patches": ("binary", "grey"),
    "descriptor": ("resnet", "lenet", "dense", "rootsift", "zernike"),
    "targets": ("clusters", "writers"),
    "encoder": tuple(USUAL_POWERS),
    "whitening": ("project", "shrink", "none"),
    "protocol": PROTOCOLS,
    "exemplar_svm": (False, True),
    "declutter": (False, True),
    "finder": (False, True),
    "zernike_radius": range(6, 16),
}


@dataclass(frozen=True)
class Contours:
    """Patches at points along the outlines of the ink, resized so that the scan's resolution drops out."""

    count: int = 4_000
    # The stroke spacing, in a patch's pixels, at a zoom of 1. The points take the zooms in turn.
    # None keeps the size of the scan.
    spacing: float | None = 19.0
    zooms: tuple[float, ...] = (0.7, 1.0, 1.4)
    # A patch with a larger share of ink is dropped: it shows a blot, a painted initial or the edge of the page.
    max_ink: float = 0.6

    def __post_init__(self) -> None:
        object.__setattr__(self, "zooms", tuple(self.zooms))  # JSON gives a list.
        sizes = self.zooms if self.spacing is None else (self.spacing, *self.zooms)
        if not (self.count >= 1 and self.zooms and all(size > 0 for size in sizes)):
            raise ValueError(f"count, spacing and one or more zooms must all be positive, unlike in {self}")
        if not 0 < self.max_ink <= 1:
            raise ValueError(f"max_ink must be above 0 and at most 1, not {self.max_ink}")


@dataclass(frozen=True)
class Recipe:
    """The defaults are the standard pipeline of Christlein et al. (2017), on a shorter training schedule."""

    name: str = "paper"
    # Where patches are cut. None is the paper's way: at `keypoints`, at the size of the scan.
    contours: Contours | None = None
    # Surrogate classes: clusters of PCA-whitened RootSIFT descriptors.
    n_samples: int = 500_000
    sift_dimensions: int = 32  # also of the descriptor "rootsift"
    n_classes: int = 5_000
    max_ratio: float = 0.9
    # The network.
    depth: int = 20
    schedule: Schedule = field(default_factory=Schedule)
    # The encoder's codebooks, and the whitening. None keeps every direction that the training pages span.
    n_codebooks: int = 5
    n_clusters: int = 100
    power: float = None  # type: ignore[assignment]  # None becomes the usual power of the encoder
    n_components: int | None = None
    epsilon: float = 1e-3
    # "project" keeps only those directions; "shrink" keeps all others too.
    whitening: Literal["project", "shrink", "none"] = "project"
    # "shrink" also damps what differs between a page and simulated rescans of its parts, with this weight.
    rescans: int = 0
    damping: float = 0.0
    # How `evaluate` ranks unless told: under "collection" it also whitens and re-ranks on the searched pages.
    protocol: Literal["train-only", "collection"] = "train-only"
    # R-SIFT keeps only the blobs that are dark on bright.
    keypoints: Literal["r-sift", "sift"] = "r-sift"
    # "grey" takes keypoints, SIFT and patches from the page as it is, and standardises each patch.
    patches: Literal["binary", "grey"] = "binary"
    # The last two need no network.
    descriptor: Literal["resnet", "lenet", "dense", "rootsift", "zernike"] = "resnet"
    zernike_radius: int = 8
    # What the network learns to tell apart. Surrogate classes are cut to one for each `min_class_size` keypoints.
    targets: Literal["clusters", "writers"] = "clusters"
    min_class_size: int = 100
    encoder: str = "vlad"
    # Replaces a page's vector by the weights of an SVM that tells it from the training pages. Without a C, training
    # validates one if it has labels.
    exemplar_svm: bool = False
    svm_c: float | None = None
    # Takes a dark scanner bed, ruled lines, stamps and pictures out of the binarised page.
    declutter: bool = False
    # Learned networks keep the handwriting alone, and turn it upright. They take the place of `declutter`.
    finder: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, not {getattr(self, name)!r}")
        if self.power is None:
            object.__setattr__(self, "power", USUAL_POWERS[self.encoder])
        counts = "n_samples", "sift_dimensions", "n_classes", "min_class_size", "n_codebooks", "n_clusters"
        for name in (*counts, "n_components"):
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
        if self.svm_c is not None and not 0 < self.svm_c < math.inf:
            raise ValueError(f"svm_c must be positive and finite, not {self.svm_c}")
        self._refuse_contradictions()

    def _refuse_contradictions(self) -> None:
        if self.whitening == "shrink" and not self.epsilon:
            raise ValueError("epsilon must be positive where whitening is 'shrink'")
        if self.rescans and self.whitening != "shrink":
            raise ValueError(f"rescans need whitening 'shrink', not {self.whitening!r}: set rescans to 0")
        if self.rescans and self.patches == "grey":
            raise ValueError("rescans are binarised, so they do not suit grey patches: set rescans to 0")
        if self.contours and self.keypoints != "r-sift":
            raise ValueError(f"contours take the place of keypoints {self.keypoints!r}: set contours to None")
        if self.targets == "writers" and not self.has_network:
            raise ValueError(f"targets 'writers' need a network, which descriptor {self.descriptor!r} is not")
        if self.svm_c is not None and not self.exemplar_svm:
            raise ValueError("svm_c has no effect unless exemplar_svm is set")

    @property
    def has_network(self) -> bool:
        return self.descriptor in ("resnet", "lenet", "dense")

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
    contours=Contours(count=24_000, max_ink=1.0),
    n_samples=250_000,
    n_classes=2_000,
    max_ratio=1.0,
    descriptor="dense",
    schedule=Schedule(max_patches=5_000_000),
    depth=8,
    n_codebooks=2,
    power=0.3,
    n_components=256,
    epsilon=2e-4,
    whitening="shrink",
    rescans=2,
    damping=4.0,
    protocol="collection",
    finder=True,
)
_PAPER = (
    Recipe(),
    Recipe("paper-schedule", schedule=PAPER_SCHEDULE),
    Recipe("paper-best", keypoints="sift", exemplar_svm=True),
)
_BASELINES = (
    Recipe(
        "sift-fisher",
        keypoints="sift",
        descriptor="rootsift",
        sift_dimensions=64,
        encoder="fisher",
        n_codebooks=1,
        whitening="none",
    ),
    Recipe(
        "zernike-vlad",
        contours=Contours(count=20_000, spacing=None, zooms=(1.0,), max_ink=1.0),
        descriptor="zernike",
        encoder="vlad-intra",
    ),
)
RECIPES = {recipe.name: recipe for recipe in (_DEFAULT, *_PAPER, *_BASELINES)}


def get_recipe(recipe: str | Recipe) -> Recipe:
    """The recipe of that name, or the one given."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe not in RECIPES:
        raise ValueError(f"recipe must be a Recipe or one of {', '.join(RECIPES)}, not {recipe!r}")
    return RECIPES[recipe]
