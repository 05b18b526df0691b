"""Every spectral layer under torch's casts, layouts, compilers, exporters and transforms."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from support import randomise, relative_error
from torch import nn

from visionop import AFNOMixer, FNOMixer, SpectralConv
from visionop.spectral import matrix_route

LAYERS = {
    "fourier": partial(SpectralConv, 8, 8, (5, 6)),
    "cosine": partial(SpectralConv, 8, 8, (5, 6), "cosine", "cell"),
    "afno": partial(AFNOMixer, 8, 2),
    "afno-truncated": partial(AFNOMixer, 8, 2, hard_thresholding_fraction=0.5),
    "afno-windowed": partial(AFNOMixer, 8, 2, window=4),
    "fno": partial(FNOMixer, 8, 9, 4, num_blocks=2),
}
every_layer = pytest.mark.parametrize("name", LAYERS)
every_route = pytest.mark.parametrize("route", ["matrix", "fft"])


def build(name, **arguments):
    return randomise(LAYERS[name](**arguments), std=0.2).eval()


def norm_error(actual, expected):
    return ((actual.double() - expected).norm() / expected.norm()).item()


@every_layer
@every_route
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_casts_and_autocast(name, route, dtype, device):
    layer, x = build(name, route=route, device=device), torch.randn(2, 8, 14, 14, device=device)
    expected = layer(x)
    cast = copy.deepcopy(layer).to(dtype)
    with torch.autocast(device, torch.bfloat16 if dtype == torch.float64 else dtype):
        results = [(layer(x), torch.float32), (cast(x.to(dtype)), dtype)]
    for y, wanted in [*results, (cast(x.to(dtype)), dtype)]:
        assert y.dtype == wanted
        assert norm_error(y, expected) < (1e-6 if wanted == torch.float64 else 1e-2)
        y.float().square().mean().backward()
    assert all(p.grad.isfinite().all() and p.dtype == dtype for p in cast.parameters())


@every_layer
def test_gradient_scaler_takes_the_parameters(name, device):
    layer = build(name, device=device)
    before = copy.deepcopy(layer)
    scaler, optimizer = torch.amp.GradScaler(device, init_scale=16), torch.optim.SGD(layer.parameters(), 1)
    with torch.autocast(device, torch.float16):
        loss = layer(torch.randn(2, 8, 14, 14, device=device)).square().mean()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    assert not any(torch.equal(new, old) for new, old in zip(layer.parameters(), before.parameters()))


@every_layer
@every_route
def test_channels_last(name, route, device):
    layer, x = build(name, route=route, device=device), torch.randn(2, 8, 7, 9, device=device)
    expected = layer(x)
    y = layer.to(memory_format=torch.channels_last)(x.to(memory_format=torch.channels_last))
    assert relative_error(y, expected) < 1e-5
    assert y.is_contiguous(memory_format=torch.channels_last)


@every_layer
@every_route
def test_torchscript(name, route):
    layer, x = build(name, route=route), torch.randn(2, 8, 7, 10)
    assert relative_error(torch.jit.script(layer)(x), layer(x)) < 1e-5


@every_layer
@every_route
def test_compiles_without_graph_breaks_at_several_sizes(name, route):
    torch.compiler.reset()
    layer = build(name, route=route)
    compiled = torch.compile(layer, fullgraph=True, backend="eager")
    for size in [(7, 9), (12, 20)]:
        x = torch.randn(2, 8, *size)
        assert relative_error(compiled(x), layer(x)) < 1e-5


@pytest.mark.parametrize("route", ["auto", "fft"])
def test_inductor_matches_eager_after_a_convolution(route, device):
    torch.compiler.reset()
    layers = [build(name, route=route) for name in ("afno", "fno", "fourier")]
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), *layers).to(device)
    x = torch.randn(2, 3, 14, 10, device=device)
    results = []
    for function in (torch.compile(model, fullgraph=True), model):
        y = function(x)
        results.append([y, *torch.autograd.grad(y.square().mean(), list(model.parameters()))])
    for actual, expected in zip(*results):
        assert relative_error(actual, expected) < 1e-4


@every_layer
def test_onnx_is_right_at_other_sizes(name, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    layer, free = build(name), torch.export.Dim.DYNAMIC
    path = tmp_path / "layer.onnx"
    torch.onnx.export(
        layer, (torch.randn(2, 8, 7, 9),), path, dynamic_shapes=[{0: free, 2: free, 3: free}], verbose=False
    )
    session = onnxruntime.InferenceSession(path)
    for shape in [(2, 8, 7, 9), (1, 8, 1, 1), (3, 8, 12, 40), (1, 8, 128, 128), (1, 8, 421, 2)]:
        x = torch.randn(shape)
        assert relative_error(session.run(None, {"x": x.numpy()})[0], layer(x)) < 1e-5, shape


@every_layer
@pytest.mark.parametrize("earlier", ["inference", "meta", "export", "vmap", "autocast"])
def test_an_earlier_call_leaves_no_bad_table(name, earlier):
    layer, x = build(name, route="matrix"), torch.randn(2, 8, 6, 11)
    expected = layer(x)
    matrix_route._cached_table.cache_clear()
    if earlier == "meta":
        with torch.device("meta"):
            build(name, route="matrix")(torch.empty_like(x, device="meta"))
    elif earlier == "export":
        torch.export.export(layer, (x,))
    elif earlier == "vmap":
        torch.vmap(torch.func.grad(lambda image: layer(image[None]).sum()))(x)
    else:
        with torch.inference_mode() if earlier == "inference" else torch.autocast("cpu"):
            layer(x)
    y = layer(x.requires_grad_())
    y.sum().backward()
    assert torch.equal(y, expected)


@pytest.mark.parametrize("route", ["auto", "fft"])
@pytest.mark.parametrize("name", ["afno", "fno"])
def test_per_sample_gradients_and_forward_mode(name, route):
    layer, x = build(name, route=route), torch.randn(2, 8, 72, 72)
    parameters = dict(layer.named_parameters())

    def loss(parameters, image):
        return torch.func.functional_call(layer, parameters, image[None]).square().mean()

    each = torch.vmap(torch.func.grad(loss), (None, 0))(parameters, x)
    expected = torch.autograd.grad(loss(parameters, x[1]), list(parameters.values()))
    assert all(relative_error(a[1], b) < 1e-4 for a, b in zip(each.values(), expected))
    direction = torch.randn_like(x[0])
    _, slope = torch.func.jvp(partial(loss, parameters), (x[0],), (direction,))
    assert relative_error(slope, (torch.func.grad(loss, 1)(parameters, x[0]) * direction).sum()) < 1e-4


def test_table_cache_is_bounded_and_safe_across_threads():
    layer = build("fourier", route="matrix")
    images = [torch.randn(1, 8, 3, width) for width in range(1, 200)]
    with ThreadPoolExecutor(4) as pool:
        assert all(torch.equal(y, layer(x)) for x, y in zip(images, list(pool.map(layer, images))))
    assert matrix_route._cached_table.cache_info().currsize <= matrix_route.CACHED_TABLES


@every_layer
def test_state_dict_loads_without_pickled_code(name):
    layer, twin, file = build(name), build(name), io.BytesIO()
    torch.save(layer.state_dict(), file)
    twin.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    x = torch.randn(1, 8, 5, 5)
    assert torch.equal(twin(x), layer(x))


@every_layer
def test_empty_batch(name):
    assert build(name)(torch.randn(0, 8, 5, 6)).shape == (0, 8, 5, 6)
