"""Takes the paper's brightness and the ink's contrast out of grey patches, and leaves them bytes."""

from ..runtime.arrays import Array, Caller, backend
from ..runtime.patches import take_patches

# standardize.cu repeats these. Ink is the long tail, so five deviations fit below the mean and three above.
MEAN = 160
DEVIATION = 32


def standardize_patches(patches: Array) -> Array:
    """Each uint8 (32, 32) patch as round(160 + 32 z), clipped to 0..255, where z = (pixel - mean) / max(deviation, 1).

    The mean and the standard deviation are the patch's own. They are summed in integers, so all devices give the
    same bits.
    """
    with Caller(patches) as caller:
        patches = take_patches(caller, patches)
        result = caller.xp.empty_like(patches)
        backend(patches, __name__).standardize(patches, result)
        return caller.give(result)
