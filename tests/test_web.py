"""The page in demos/web.py, driven in headless Chromium. Screenshots are left in the test's folder."""

import os
import re
import runpy
import shutil
import socket
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image
from support import dice, nuclei, pretrained_or_skip

pytest.importorskip("gradio")
browsers = pytest.importorskip("playwright.sync_api")
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Served under settings that would otherwise share the page and report on its use."""
    outward = {"GRADIO_SHARE": "True", "GRADIO_SERVER_NAME": "0.0.0.0", "GRADIO_ANALYTICS_ENABLED": "True"}
    look_up = socket.getaddrinfo

    def only_here(host, *rest, **options):
        assert host in ("127.0.0.1", "localhost"), f"looked up {host}"
        return look_up(host, *rest, **options)

    with mock.patch.dict(os.environ, GRADIO_TEMP_DIR=str(tmp_path_factory.mktemp("web"))):
        with (
            mock.patch.dict(os.environ, outward),
            mock.patch("socket.getaddrinfo", only_here),
            mock.patch("gradio.networking.setup_tunnel") as tunnel,
            mock.patch("gradio.analytics._do_analytics_request") as analytics,
        ):
            web = runpy.run_path(str(Path(__file__).parents[1] / "demos" / "web.py"))
            server, url, _ = web["serve"](prevent_thread_lock=True, quiet=True)
        yield url, tunnel.call_count + analytics.call_count, server.get_blocks()
        server.get_blocks().close()


@pytest.fixture
def page(address, tmp_path):
    if CHROMIUM is None:
        pytest.skip("needs Chromium on the PATH")
    url, elsewhere = address[0], []
    with browsers.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page(
            viewport={"width": 1200, "height": 1000}
        )
        is_outside = re.compile(rf"^(?!{re.escape(url)})https?:")
        page.route(is_outside, lambda route: (elsewhere.append(route.request.url), route.abort()))
        page.set_default_timeout(60_000)
        page.goto(url)
        yield page
        page.screenshot(path=tmp_path / "page.png", full_page=True)
    assert not elsewhere


def drop(page, path, tab):
    page.get_by_role("tab", name=tab).click()
    with page.expect_request(lambda request: "/queue/join" in request.url):
        page.locator("#source input[type=file]").set_input_files(path)


def download(page, name):
    with page.expect_download() as saved:
        page.locator(f'a[download="{name}"]').click()
    return saved.value.path()


def test_it_is_served_to_this_computer_only(address):
    url, calls_out, blocks = address
    assert url.startswith("http://127.0.0.1:")
    assert (calls_out, blocks.server_name, blocks.analytics_enabled) == (0, "127.0.0.1", False)


def test_naming_a_photograph(page, tmp_path):
    pretrained_or_skip("afno_atto")
    Image.fromarray(skimage.data.coffee()).save(tmp_path / "café.JPG")
    drop(page, tmp_path / "café.JPG", "Classify")
    page.get_by_role("button", name="Name it").click()
    browsers.expect(page.get_by_role("heading", name="espresso")).to_be_visible(timeout=60_000)


def test_finding_nuclei_in_a_dim_16_bit_file(page, tmp_path):
    field, labels = nuclei(256, 320, count=40)
    tifffile.imwrite(tmp_path / "field.tif", field.astype(np.uint16) * 4)
    drop(page, tmp_path / "field.tif", "Segment")
    page.get_by_role("button", name="Find the nuclei").click()
    assert dice(tifffile.imread(download(page, "field-nuclei.tif")), labels) > 0.85


def test_a_doubtful_file_is_settled_on_the_page(page, tmp_path):
    field, labels = nuclei(128, 160, count=10)
    tifffile.imwrite(tmp_path / "two.tif", np.stack([0 * field, field]))
    drop(page, tmp_path / "two.tif", "Segment")
    page.get_by_role("button", name="Find the nuclei").click()
    browsers.expect(page.get_by_text("Axes CYX or Axes ZYX")).to_be_visible(timeout=60_000)
    page.get_by_placeholder("Axes").fill("CYX")
    page.get_by_placeholder("Channel").fill("1")
    page.get_by_role("button", name="Find the nuclei").click()
    assert dice(tifffile.imread(download(page, "two-nuclei.tif")), labels) > 0.85


def test_painting_a_hole_changes_that_place_alone(page, tmp_path):
    photograph = np.asarray(Image.fromarray(skimage.data.coffee()).resize((1800, 1200)))
    Image.fromarray(photograph).save(tmp_path / "cup.png")
    drop(page, tmp_path / "cup.png", "Inpaint")
    page.wait_for_timeout(3000)
    box = page.locator("#painting canvas").first.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x - 40, y)
    page.mouse.down()
    page.mouse.move(x + 40, y, steps=8)
    page.mouse.up()
    page.get_by_role("button", name="Fill the painted holes").click()
    changed = (np.asarray(Image.open(download(page, "cup-filled.png"))) != photograph).any(2)
    rows, columns = changed.nonzero()
    assert 0.001 < changed.mean() < 0.1
    assert np.allclose([rows.mean(), columns.mean()], [600, 900], atol=150)


def test_sliding_the_scale(page, tmp_path):
    Image.fromarray(skimage.data.astronaut()).resize((100, 100)).save(tmp_path / "small.png")
    drop(page, tmp_path / "small.png", "Upscale")
    page.get_by_label("number input for Scale").fill("3.5")
    page.get_by_role("button", name="Enlarge").click()
    assert Image.open(download(page, "small-x3.5.png")).size == (350, 350)


def test_a_bad_file_gets_its_message_as_text(page, tmp_path):
    (tmp_path / "a&amp;b.png").write_text("not a picture")
    drop(page, tmp_path / "a&amp;b.png", "Inpaint")
    browsers.expect(page.get_by_text(re.compile(r"^a\S*b.png: not an image"))).to_be_visible()
