"""Works a signature out from an example call, or from jaxtyping's annotations."""
