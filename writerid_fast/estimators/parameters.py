"""What each of the estimators' parameters may be. A name means the same in all of them."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ..kernels.runtime.devices import Device


class _Rule(NamedTuple):
    wanted: str
    holds: Callable[[Any], bool]


def _number(wanted: str, holds: Callable[[Any], bool]) -> _Rule:
    return _Rule(wanted, lambda value: isinstance(value, Real) and holds(value))


def _one_of(*words: str) -> _Rule:
    return _Rule(" or ".join(map(repr, words)), lambda value: isinstance(value, str) and value in words)


def _kind(wanted: str, *types: type) -> _Rule:
    return _Rule(wanted, lambda value: isinstance(value, types))


_NONE = _Rule("None", lambda value: value is None)
_FLAG = _kind("a bool", bool, np.bool_)
_FUNCTION = _Rule("a callable", callable)
_ARRAY = _Rule("an array", lambda value: hasattr(value, "__len__") and not isinstance(value, str))
_COUNT = _number("an integer from 1", lambda value: isinstance(value, Integral) and int(value) >= 1)
_WHOLE = _number("an integer from 0", lambda value: isinstance(value, Integral) and int(value) >= 0)
_POSITIVE = _number("a finite number above 0", lambda value: 0 < value < math.inf)
_NOT_NEGATIVE = _number("a finite number from 0", lambda value: 0 <= value < math.inf)

_ALLOWED = {
    **dict.fromkeys(["max_iter", "n_clusters", "n_codebooks", "n_samples"], (_COUNT,)),
    **dict.fromkeys(["batch_size", "init_size", "n_components"], (_COUNT, _NONE)),
    **dict.fromkeys(["epsilon", "reassignment_ratio", "tol"], (_NOT_NEGATIVE,)),
    **dict.fromkeys(["relevance", "ridge", "variance_floor"], (_POSITIVE,)),
    **dict.fromkeys(["compute_labels", "intra"], (_FLAG,)),
    "C": (_POSITIVE, _NONE),
    "algorithm": (_one_of("parallel", "deflation"),),
    "device": (_kind("'auto', 'cpu' or 'cuda[:n]'", str, Device),),
    "fun": (_one_of("logcosh", "exp", "cube"), _FUNCTION),
    "fun_args": (_kind("a dict", dict), _NONE),
    "init": (_one_of("random", "k-means++"), _FUNCTION, _ARRAY),
    "max_no_improvement": (_WHOLE, _NONE),
    "min_improvement": (_number("from 0 and under 1", lambda value: 0 <= value < 1),),
    "n_init": (_COUNT, _one_of("auto")),
    "pooling": (_one_of("sum", "gmp"),),
    "power": (_number("above 0 and at most 1", lambda value: 0 < value <= 1),),
    "random_state": (_WHOLE, _kind("a RandomState", np.random.RandomState), _NONE),
    "verbose": (_WHOLE, _FLAG),
    "w_init": (_ARRAY, _NONE),
    "whiten": (_one_of("unit-variance", "arbitrary-variance"), _Rule("False", lambda value: value is False)),
    "whiten_solver": (_one_of("svd", "eigh"),),
}


def check_parameters(estimator: Any) -> None:
    for name, value in vars(estimator).items():
        if (rules := _ALLOWED.get(name)) and not any(rule.holds(value) for rule in rules):
            wanted = " or ".join(rule.wanted for rule in rules)
            raise ValueError(f"The {name!r} parameter of {type(estimator).__name__} must be {wanted}, not {value!r}")
