"""cldeform run against torchvision and PyTorch."""

import resource
import signal

import numpy as np
import pytest
import torch

from comparison.agreement import TOLERANCES, reference_results, relative_error
from comparison.bench import Layer

PLANE = Layer(
    "deform-conv",
    "plane",
    "",
    n=2,
    c=6,
    k=4,
    size=[7, 9],
    kernel=[3, 2],
    stride=[2, 1],
    padding=[1, 2],
    dilation=[1, 2],
    groups=2,
    offset_groups=3,
)
VOLUME = Layer("deform-conv", "volume", "", 1, 4, 3, [3, 4, 5], [2, 3, 2], *[[1, 1, 1]] * 3)


def draw(layer, dtype=np.float32):
    random = np.random.default_rng(1)
    window = zip(layer.size, layer.kernel, layer.stride, layer.padding, layer.dilation, strict=True)
    out = [(size + 2 * p - d * (k - 1) - 1) // s + 1 for size, k, s, p, d in window]
    samples = layer.offset_groups * np.prod(layer.kernel)
    shapes = {
        "input": (layer.n, layer.c, *layer.size),
        "offset": (layer.n, samples * len(out), *out),
        "mask": (layer.n, samples, *out),
        "weight": (layer.k, layer.c // layer.groups, *layer.kernel),
        "bias": (layer.k,),
        "grad_output": (layer.n, layer.k, *out),
    }
    return {name: random.normal(size=shape).astype(dtype) for name, shape in shapes.items()}


def save(cli, arrays):
    for name, array in arrays.items():
        np.save(cli.folder / f"{name}.npy", array)
    return [f"--{name.replace('_', '-')}={name}.npy" for name in arrays]


def conv_arguments(cli, layer, arrays):
    window = [
        f"--{name}={','.join(map(str, getattr(layer, name)))}"
        for name in ("stride", "padding", "dilation")
    ]
    return ["run", "deform-conv", *save(cli, arrays), *window, "--out=out"]


def without_gradient(arrays):
    return {name: array for name, array in arrays.items() if name != "grad_output"}


def results(cli):
    return {path.name.removesuffix(".npy"): np.load(path) for path in cli.folder.glob("out/*")}


def assert_matches(found, layer, arrays, dtype):
    expected = reference_results(layer, {k: torch.as_tensor(v) for k, v in arrays.items()})
    for name in found:
        exact = expected[name]
        assert found[name].shape == exact.shape
        assert relative_error(torch.from_numpy(found[name]), exact, exact) <= TOLERANCES[dtype], (
            name
        )


def test_convolution_gives_six_results(cli):
    arrays = draw(PLANE)
    text = cli(*conv_arguments(cli, PLANE, arrays), "--deterministic").stdout
    assert "Device: " in text
    assert "Path (backward): " in text
    assert len(results(cli)) == 6
    assert_matches(results(cli), PLANE, arrays, "f32")


def test_a_volume_with_no_gradient_gives_only_the_output(cli):
    arrays = draw(VOLUME)
    cli(*conv_arguments(cli, VOLUME, without_gradient(arrays)))
    assert results(cli).keys() == {"output"}
    assert_matches(results(cli), VOLUME, arrays, "f32")


def test_mixed_types_give_the_bits_of_clean_files(cli):
    arrays = draw(PLANE)
    cli(*conv_arguments(cli, PLANE, arrays), "--deterministic")
    clean = results(cli)
    mixed = {k: np.asfortranarray(v.astype(">f8")) for k, v in arrays.items() if k != "input"}
    process = cli(*conv_arguments(cli, PLANE, {**arrays, **mixed}), "--deterministic")
    assert "Converting offset from f64 to f32" in process.stdout
    for name, array in results(cli).items():
        np.testing.assert_array_equal(array, clean[name], strict=True)


def test_bf16_keeps_f32_offsets_and_is_stored_as_f32(cli):
    arrays = draw(PLANE)
    text = cli(*conv_arguments(cli, PLANE, without_gradient(arrays)), "--dtype=bf16").stdout
    assert "Converting weight" in text
    assert "Converting offset" not in text
    output = torch.from_numpy(results(cli)["output"])
    assert torch.equal(output, output.bfloat16().float())
    for name in ("input", "weight", "bias"):
        arrays[name] = torch.from_numpy(arrays[name]).bfloat16()
    assert_matches(results(cli), PLANE, arrays, "bf16")


def test_empty_batch(cli):
    arrays = draw(PLANE)
    for name in ("input", "offset", "mask", "grad_output"):
        arrays[name] = arrays[name][:0]
    cli(*conv_arguments(cli, PLANE, arrays), "--deterministic")
    assert results(cli)["output"].shape == (0, 4, 4, 11)
    np.testing.assert_array_equal(results(cli)["grad_weight"], np.zeros((4, 3, 3, 2)))


@pytest.mark.parametrize("name", ["input", "offset", "mask", "grad_output"])
def test_missing_batch_axis(cli, name):
    arrays = draw(PLANE)
    arrays[name] = arrays[name][0]
    message = cli.failure(*conv_arguments(cli, PLANE, arrays))
    assert f"{name}.npy" in message
    assert "the batch axis is missing; save array[None]" in message


def test_wrong_shape_writes_nothing(cli):
    arrays = draw(PLANE)
    arrays["grad_output"] = arrays["grad_output"][..., :-1]
    assert "(2, 4, 4, 11)" in cli.failure(*conv_arguments(cli, PLANE, arrays))
    assert not (cli.folder / "out").exists()


def test_value_beyond_the_type_is_refused(cli):
    arrays = draw(PLANE)
    arrays["weight"][0, 0, 0, 1] = 1e6
    message = cli.failure(*conv_arguments(cli, PLANE, arrays), "--dtype=f16")
    assert "weight.npy (weight): element 1 is 1e+06, which f16 cannot hold" in message


def draw_shapes(**shapes):
    random = np.random.default_rng(2)
    return {name: random.uniform(size=shape).astype(np.float32) for name, shape in shapes.items()}


@pytest.mark.parametrize("version", [3, 4])
def test_dcn(cli, version):
    window = [[5, 7], [3, 3], [1, 1], [1, 1], [1, 1]]
    layer = Layer("dcn", "", "", 2, 8, 0, *window, groups=2, version=version, offset_scale=2)
    image = (2, 5, 7, 8)
    points = {"offset": (2, 5, 7, 36), "mask": (2, 5, 7, 18)}
    if version == 4:
        points = {"offset": (2, 5, 7, 56)}
    arrays = draw_shapes(input=image, **points, grad_output=image)
    flags = ["--kernel=3", "--padding=1", "--groups=2", "--offset-scale=2"]
    cli("run", "dcn", *save(cli, arrays), *flags, *["--packed"] * (version == 4), "--out=out")
    assert len(results(cli)) == len(arrays)
    assert_matches(results(cli), layer, arrays, "f32")


def test_attention(cli):
    sizes = {"queries": 5, "heads": 2, "head_width": 4, "points": 3, "levels": [[4, 5], [2, 3]]}
    weights = (2, 5, 2, 2, 3)
    arrays = draw_shapes(
        input=(2, 26, 2, 4), offset=(*weights, 2), mask=weights, grad_output=(2, 5, 8)
    )
    names = {"input": "value", "offset": "locations", "mask": "weights"}
    files = save(cli, {names.get(role, role): array for role, array in arrays.items()})
    cli("run", "deform-attn", *files, "--levels=4x5,2x3", "--out=out")
    whole = results(cli)
    found = {f"grad_{role}": whole[f"grad_{name}"] for role, name in names.items()}
    found["output"] = whole["output"]
    assert_matches(found, Layer("deform-attn", "", "", 2, **sizes), arrays, "f32")

    flat = {"locations": (2, 5, 2, 6, 2), "weights": (2, 5, 2, 6)}
    save(cli, {k: np.load(cli.folder / f"{k}.npy").reshape(shape) for k, shape in flat.items()})
    cli("run", "deform-attn", *files, "--levels=4x5,2x3", "--points=3,3", "--out=out")
    np.testing.assert_allclose(results(cli)["output"], whole["output"], rtol=1e-5)


@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "ceil"),
    [((2, 3, 6, 8), 3, 2, True), ((2, 3, 9), 2, 2, False), ((1, 2, 4, 5, 6), 2, 1, False)],
)
def test_pooling(cli, shape, kernel, stride, ceil):
    values = torch.randn(shape, generator=torch.Generator().manual_seed(1), requires_grad=True)
    pool = getattr(torch.nn.functional, f"max_pool{len(shape) - 2}d")
    output, indices = pool(values, kernel, stride, 1, ceil_mode=ceil, return_indices=True)
    output.backward(output)
    files = save(cli, {"input": values.detach(), "grad_output": output.detach()})
    window = [f"--kernel={kernel}", f"--stride={stride}", "--padding=1", *["--ceil"] * ceil]
    process = cli("run", "max-pool", *files, *window, "--out=out")
    assert ("1-D pooling" in process.stderr) == (len(shape) == 3)
    found = results(cli)
    np.testing.assert_array_equal(found["output"], output.detach().numpy(), strict=True)
    np.testing.assert_array_equal(found["indices"], indices.numpy(), strict=True)
    np.testing.assert_allclose(found["grad_input"], values.grad, rtol=1e-6)


def test_integer_pooling_with_uneven_padding_and_a_float_gradient(cli):
    arrays = {"input": np.uint8([[[5, 1, 4]]]), "grad_output": np.float32([[[0.5, 0.25]]])}
    cli("run", "max-pool", *save(cli, arrays), "--kernel=2", "--padding=0,1", "--out=out")
    np.testing.assert_array_equal(results(cli)["output"], np.uint8([[[5, 4]]]), strict=True)
    expected = np.float32([[[0.5, 0, 0.25]]])
    np.testing.assert_array_equal(results(cli)["grad_input"], expected, strict=True)


@pytest.mark.parametrize(("shape", "kernel"), [((3, 6, 8), "2,2"), ((6, 8), "2")])
def test_pooling_with_no_batch_axis(cli, shape, kernel):
    files = save(cli, {"input": np.zeros(shape)})
    assert "batch axis" in cli.failure("run", "max-pool", *files, "--kernel", kernel, "--out=out")


def test_a_result_never_replaces_an_operand(cli):
    np.save(cli.folder / "output.npy", np.ones((2, 3, 6, 8), np.float32))
    message = cli.failure("run", "max-pool", "--input=output.npy", "--kernel=2", "--out=.")
    assert "would replace the input file" in message
    assert np.load(cli.folder / "output.npy").shape == (2, 3, 6, 8)


def test_a_failed_write_leaves_all_earlier_results(cli):
    """The size limit lets output.npy through, and stops indices.npy."""

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20))

    arguments = ("run", "max-pool", "--input=input.npy", "--kernel=2", "--out=out")
    save(cli, {"input": np.zeros((2, 4, 512, 512), np.float32)})
    cli(*arguments)
    before = {path: path.read_bytes() for path in cli.folder.glob("out/*")}
    save(cli, {"input": np.ones((2, 4, 512, 512), np.float32)})
    assert "cannot write out/indices.npy" in cli.failure(*arguments, preexec_fn=limit_file_size)
    assert {path: path.read_bytes() for path in cli.folder.glob("out/*")} == before
