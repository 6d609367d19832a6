"""What patch() does for every library: choosing, reporting, undoing and stepping aside."""

import importlib
import sys
import types

import pytest
import torch
from torch._subclasses import FakeTensorMode

import cldeform
from cldeform.torch import _devices, patch
from cldeform.torch._seams import _routing
from support import SAME, conv_problem, needs_2_4, run_python

MODULE = "basicsr.ops.dcn.deform_conv"
FUNCTIONS = """
    def deform_conv(input, offset, weight, stride=1, padding=0, dilation=1, groups=1,
                    deformable_groups=1, im2col_step=64):
        return "original"

    def modulated_deform_conv(input, offset, mask, weight, bias=None, stride=1, padding=0,
                              dilation=1, groups=1, deformable_groups=1):
        return "original"
"""
USER = f"from {MODULE} import *; from {MODULE} import deform_conv as convolve"


def write(project, text=FUNCTIONS):
    project({"basicsr/ops/dcn/deform_conv.py": text, "user.py": USER})


def is_ours(module):
    problem = conv_problem(**SAME)
    del problem["bias"], problem["mask"]
    return isinstance(module.deform_conv(**problem), torch.Tensor)


def test_it_imports_no_library_and_leaves_no_trace():
    script = """
        import sys
        import cldeform.torch

        modules, finders = set(sys.modules), list(sys.meta_path)
        cldeform.torch.patch().undo()
        print(sorted({name.partition(".")[0] for name in set(sys.modules) - modules} - {"torch"}))
        print(sys.meta_path == finders)
    """
    assert run_python(script).split() == ["[]", "True"]


def test_it_covers_only_the_named_libraries(project):
    write(project)
    with patch("transformers", "MMCV") as handle:
        assert handle.libraries == ("transformers", "mmcv")
        assert not is_ours(importlib.import_module(MODULE))
        assert "torchvision" not in handle.patched
        with pytest.raises(ImportError):
            importlib.import_module("DCNv4")


@pytest.mark.parametrize("name", ["mmdet", ["mmcv"], None])
def test_an_unknown_library_is_an_error_that_patches_nothing(name):
    finders = list(sys.meta_path)
    with pytest.raises(cldeform.ArgumentError, match="one of torchvision, transformers, mmcv"):
        patch("basicsr", name)
    assert sys.meta_path == finders


def test_it_tells_what_it_patched_as_modules_arrive(project, caplog):
    write(project)
    caplog.set_level("INFO", "cldeform")
    with patch("basicsr", "torchvision") as handle:
        importlib.import_module("torchvision")
        assert handle.patched == {"torchvision": ["torchvision.ops.deform_conv2d"]}
        importlib.import_module(MODULE)
        names = [f"{MODULE}.deform_conv", f"{MODULE}.modulated_deform_conv"]
        assert handle.patched["basicsr"] == names
        assert names[0] in repr(handle)
    assert handle.patched == {}
    assert f"patched {names[0]}" in caplog.messages


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_names_imported_elsewhere_follow_the_patch_and_its_end(project, is_imported_first):
    write(project)
    if is_imported_first:
        importlib.import_module("user")
    for _ in range(2):
        with patch():
            modules = [importlib.import_module(name) for name in ("user", MODULE)]
            assert all(map(is_ours, modules))
            assert modules[0].convolve is modules[1].deform_conv
        assert not any(map(is_ours, modules))
        assert modules[0].convolve is modules[1].deform_conv
    assert isinstance(modules[1].__spec__.loader, importlib.machinery.SourceFileLoader)


def test_overlapping_patches_end_in_any_order(project):
    write(project)
    module = importlib.import_module(MODULE)
    first, second, other = patch(), patch("basicsr"), patch("mmcv")
    first.undo()
    assert is_ours(module)
    second.undo()
    assert not is_ours(module)
    other.undo()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("input, offset, weight", "input, weight, offset", r"it takes \(input, weight, offset"),
        ("im2col_step=64", "im2col_step=64, wrap=False", r"it takes \(.*, wrap\), not"),
        ("def deform_conv", "def convolve", "it is not there"),
    ],
)
def test_a_changed_seam_is_left_alone_with_a_warning(project, old, new, reason):
    write(project, FUNCTIONS.replace(old, new))
    with patch("basicsr") as handle:
        with pytest.warns(UserWarning, match=rf"leaves {MODULE}.deform_conv alone: {reason}"):
            importlib.import_module(MODULE)
        assert handle.patched == {"basicsr": [f"{MODULE}.modulated_deform_conv"]}


def test_a_librarys_own_import_error_is_unchanged(project):
    write(project, "import its_missing_dependency")
    with patch(), pytest.raises(ModuleNotFoundError, match="its_missing_dependency"):
        importlib.import_module(MODULE)
    assert MODULE not in sys.modules


def test_a_reference_that_outlives_the_patch_calls_the_original(project):
    write(project)
    with patch():
        kept = types.SimpleNamespace(deform_conv=importlib.import_module(MODULE).deform_conv)
        assert is_ours(kept)
    assert not is_ours(kept)


@needs_2_4  # For fake CUDA tensors.
@pytest.mark.parametrize("is_compiled", [True, False])
def test_we_copy_only_where_the_original_has_no_kernel(is_compiled, project, monkeypatch, caplog):
    write(project, FUNCTIONS + "    deform_conv_ext = None" * is_compiled)
    monkeypatch.setattr(_devices, "why_not_in_place", lambda _: "there is no driver")
    monkeypatch.setattr(_routing, "_explained", set())
    with patch("basicsr"), FakeTensorMode():
        shapes = (1, 2, 3, 3), (1, 18, 1, 1), (4, 2, 3, 3)
        operands = [torch.empty(shape, device="cuda") for shape in shapes]
        for _ in range(3):
            result = importlib.import_module(MODULE).deform_conv(*operands)
            assert isinstance(result, str) == is_compiled
    assert caplog.text.count("keeps its own kernel on cuda:0: there is no driver") == is_compiled
