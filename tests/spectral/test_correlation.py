import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate2d

from visionop.spectral import correlate

pairs = st.tuples(st.integers(1, 20), st.integers(1, 20))


@given(pairs, pairs)
def test_it_equals_the_direct_sum(size, reach):
    a, b = torch.randn(2, 2, *size, dtype=torch.float64)
    padding = [(far - 1, far - 1) for far in reach]
    expected = sum(correlate2d(np.pad(other, padding), one, "valid") for one, other in zip(a, b))
    np.testing.assert_allclose(correlate(a, b, [far - 1 for far in reach]), expected, atol=1e-10)
