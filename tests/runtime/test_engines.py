"""A model gives the same answers on any CPU, from any state of the cache, and without a working GPU."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import onnx.parser
import pytest
import without_vnni
from conftest import RELEASED
from onnx.numpy_helper import from_array
from PIL import Image

import vedette
from vedette.core.card import Card
from vedette.runtime import engines
from vedette.runtime.engines import cache
from vedette.runtime.engines import onnxruntime as ort
from vedette.utils.marks import KEY

RUN = RELEASED / "run"
PICTURE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
HARBOUR = np.array(Image.open(RUN.parent / "harbour/00.jpg"))
needs_openvino = pytest.mark.skipif("openvino" not in engines.installed(), reason="OpenVINO is not here")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path / name)
    return tmp_path / "vedette"


def loud_model(file, zero):
    """An INT8 segmenter whose second layer has the largest weights, and inputs that store 0 as `zero`."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 18]>
        loud (uint8[1, 96, 128, 3] image) => (float[1, 16, 96, 128] output)
        <float one = {{1}}, float small = {{0.001}}, uint8 zero = {{{zero}}}, int8 none = {{0}}> {{
            pixels = Cast <to = 1> (image)
            planes = Transpose <perm = [0, 3, 1, 2]> (pixels)
            spread = Conv(planes, first)
            bytes = QuantizeLinear(spread, one, zero)
            rounded = DequantizeLinear(bytes, one, zero)
            weights = DequantizeLinear(second, small, none)
            output = Conv(rounded, weights)
        }}""")
    first = np.full((16, 3, 1, 1), (255 - zero) / 255 / 3, np.float32)
    second = np.random.default_rng(0).integers(100, 128, (16, 16, 1, 1)).astype(np.int8)
    model.graph.initializer.extend([from_array(first, "first"), from_array(second, "second")])
    classes = tuple("abcdefghijklmnop")
    card = Card(
        "loud", {}, classes, (128, 96), (1,), "segment", "mask", precision="int8", export={"cores": 1}
    )
    onnx.helper.set_model_props(model, {KEY: card.dumps()})
    onnx.save(model, file)
    inputs = (PICTURE.sum(axis=2) * first[0, 0, 0, 0]).round()
    return second.sum(axis=1, dtype=float) * 0.001 * inputs


@needs_openvino
@pytest.mark.parametrize(("zero", "stays_int8"), [(128, True), (0, False)])
def test_sums_that_would_saturate_are_right_without_vnni(zero, stays_int8, folder, tmp_path):
    expected = loud_model(file := tmp_path / "loud.onnx", zero)
    # This also fills the cache, from which the other kind of CPU must take nothing.
    assert engines.open_engine(file, "openvino").run(PICTURE) == pytest.approx(expected, rel=0.01)
    output, said = without_vnni.run(file, PICTURE)
    assert output == pytest.approx(expected, rel=0.01)
    assert ("in float" not in said) == stays_int8


@needs_openvino
def test_a_released_int8_model_stays_int8_and_as_good_without_vnni(folder):
    expected = engines.open_engine(RUN / "model.float.onnx", "onnxruntime").run(HARBOUR)
    output, said = without_vnni.run(RUN / "model.onnx", HARBOUR)
    assert np.corrcoef(output.ravel(), expected.ravel())[0, 1] > 0.99 and "in float" not in said


@needs_openvino
@pytest.mark.parametrize("channels", [3, 16])
def test_narrowed_weights_cannot_saturate_and_keep_their_values(channels):
    from vedette.runtime.engines.saturation import narrowed

    weights = np.random.default_rng(0).integers(-127, 128, (32, channels, 2, 2)).astype(np.int8)
    weights[0] //= 4
    values, factors = narrowed(weights)
    assert np.abs(values.transpose(0, 2, 3, 1).reshape(-1, 2).sum(axis=1, dtype=int)).max() * 255 < 2**15
    assert np.abs(values / factors - weights).max() < 1.01 and (values[0] == weights[0]).all()


def test_any_damage_to_a_cache_entry_is_noticed(tmp_path):
    cache.write_entry(file := tmp_path / "a.blob", content := PICTURE.tobytes())
    whole = file.read_bytes()
    assert cache.read_entry(file) == content and list(tmp_path.iterdir()) == [file]
    for start in range(0, len(whole), 4096):
        for damaged in (whole[:start], whole[:start] + bytes(4096) + whole[start + 4096 :]):
            file.write_bytes(damaged[: len(whole)])
            assert cache.read_entry(file) is None
    (tmp_path / "b.blob").write_bytes(whole)
    assert cache.read_entry(tmp_path / "b.blob") is None


@needs_openvino
def test_a_compiled_model_is_reused_until_it_is_damaged(folder):
    def answer():
        return engines.open_engine(RUN / "model.onnx", "openvino").run(PICTURE)

    expected = answer()
    (blob,) = folder.rglob("*.blob")
    written = blob.stat().st_ino
    assert (answer() == expected).all() and blob.stat().st_ino == written
    with blob.open("r+b") as file:
        file.seek(8192)
        file.write(bytes(4096))
    assert cache.read_entry(blob) is None
    assert (answer() == expected).all() and cache.read_entry(blob)


@pytest.fixture
def gpu_build(tmp_path, monkeypatch):
    """A mock of onnxruntime-gpu that computes on the CPU. Its `works` says whether CUDA starts."""
    real, build = ort.onnxruntime.InferenceSession, Mock(works=True, builds=0)

    def session(content, options=None, *, providers, **_):
        name, settings = providers[0] if isinstance(providers[0], tuple) else (providers[0], {})
        if (path := settings.get("trt_engine_cache_path")) and not (file := Path(path, "engine")).exists():
            file.write_bytes(PICTURE.tobytes())
            build.builds += 1
        inner = real(content, options, providers=["CPUExecutionProvider"])
        return Mock(wraps=inner, get_providers=lambda: [name] * build.works + ["CPUExecutionProvider"])

    (tmp_path / "onnxruntime_gpu-1.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(ort.onnxruntime, "InferenceSession", session)
    listed = ["TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(ort.onnxruntime, "get_available_providers", lambda: listed)
    ort.has_gpu.cache_clear()
    yield build
    ort.has_gpu.cache_clear()


@needs_openvino
@pytest.mark.parametrize(("works", "engine"), [(True, "onnxruntime"), (False, "openvino")])
def test_a_gpu_build_outranks_openvino_only_if_cuda_starts(works, engine, gpu_build, folder):
    gpu_build.works = works
    assert vedette.load(RUN).engine.name == engine


def test_a_cpu_session_is_not_taken_for_the_gpu(gpu_build, folder, capsys):
    gpu_build.works = False
    assert vedette.load(RUN, engine="onnxruntime").predict(HARBOUR).labels
    assert "CUDAExecutionProvider is installed but does not work" in capsys.readouterr().err


def test_a_damaged_tensorrt_engine_is_built_again(gpu_build, folder):
    for _ in range(2):
        vedette.load(RUN)
    assert gpu_build.builds == 1
    (file,) = folder.rglob("engine")
    file.write_bytes(bytes(4096) + file.read_bytes()[4096:])
    vedette.load(RUN)
    assert gpu_build.builds == 2
