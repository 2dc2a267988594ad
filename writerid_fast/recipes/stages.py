"""Which of a recipe's fields affect which stage. Checkpoints, `reproduce` and a model's fingerprint go by this."""

from typing import Any

from . import Recipe

# In the order of training. A stage also depends on the fields of those before it.
FIELDS_OF_STAGES = {
    "sample": ("contours", "keypoints", "patches", "declutter", "finder"),
    "targets": ("has_network", "targets", "n_samples", "sift_dimensions", "n_classes", "min_class_size", "max_ratio"),
    "weights": ("descriptor", "depth", "schedule", "zernike_radius"),
    "codebooks": ("encoder", "n_codebooks", "n_clusters"),
    "page vectors": ("power", "rescans"),
    "whitening": ("whitening", "n_components", "epsilon", "damping"),
    "value of C": ("exemplar_svm", "svm_c"),
}
# Those that a finished model still reads. The others act only through the arrays that it has learned.
ENCODING_FIELDS = (
    *FIELDS_OF_STAGES["sample"],
    *("descriptor", "zernike_radius", "encoder", "power", "whitening", "svm_c"),
)


def settings_of(recipe: Recipe, *stages: str) -> tuple[Any, ...]:
    """The values of those stages' fields."""
    return tuple(getattr(recipe, field) for stage in stages for field in FIELDS_OF_STAGES[stage])
