"""What users stored with an earlier release still opens. Each folder of data/ was written by one.

Exported and scripted programs hold calls of torch.ops, so they rest on the schemas.
"""

import pickle
from pathlib import Path

import pytest
import torch

import cldeform.torch as ct

RELEASE = Path(__file__).parent / "data/1.0.0"


@pytest.fixture(scope="module")
def stored():
    """The convolutions and then the poolings, each in 1-D, 2-D and 3-D."""
    return pickle.loads((RELEASE / "modules.pickle").read_bytes())


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_pickled_convolution_and_its_state_dict_run(stored, axes):
    old, settings = stored[axes - 1], dict(stride=2, padding=1, dilation=2, groups=2)
    new = getattr(ct, f"DeformConv{axes}d")(2, 4, 2, **settings, bias=axes != 3)
    new.load_state_dict(old.state_dict())
    x, offset = torch.randn(1, 2, *[5] * axes), torch.zeros(1, axes * 2**axes, *[3] * axes)
    expected = getattr(torch, f"conv{axes}d")(x, old.weight, old.bias, **settings)
    torch.testing.assert_close(old(x, offset), expected)
    torch.testing.assert_close(new(x, offset), expected)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_pickled_pooling_runs(stored, axes):
    own = getattr(torch.nn, f"MaxPool{axes}d")(3, 2, 1, ceil_mode=True, return_indices=axes == 2)
    x = torch.randn(1, 2, *[6] * axes)
    torch.testing.assert_close(stored[axes + 2](x), own(x))


@pytest.mark.parametrize(
    "text", (RELEASE / "schemas.txt").read_text().splitlines(), ids=lambda text: text.split("(")[0]
)
def test_a_released_schema_still_accepts_its_calls(text):
    old = torch._C.parse_schema(text)
    new = getattr(torch.ops.cldeform, old.name.removeprefix("cldeform::")).default._schema
    assert new.is_backward_compatible_with(old), new
