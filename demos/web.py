"""The four image tasks in a browser: python demos/web.py [--port N]

It needs `pip install ".[web]"`. The page is served to this computer only, and sends nothing elsewhere.
"""

import argparse
import functools
import html
import tempfile
from pathlib import Path

import gradio as gr
import numpy as np
from PIL import Image

import visionop

SHOWN_SIDE, SHOWN_HEIGHT = 1600, 480
MAX_UPLOAD = "1gb"
RESULTS = tempfile.TemporaryDirectory(prefix="visionop-")


def explained(task):
    """A user's mistake becomes a message on the page."""

    @functools.wraps(task)
    def run(path, *settings):
        if path is None:
            raise gr.Error("Drop an image in first.", print_exception=False)
        try:
            return task(Path(path), *settings)
        except visionop.VisionopError as error:
            message = str(error).replace(f"{Path(path).parent}/", "")
            message = message.replace("--channel", "Channel").replace("--axes", "Axes")  # The page's boxes.
            raise gr.Error(html.escape(message), print_exception=False) from None

    return run


def result_path(source, ending):
    """In a format that keeps the source's depth and pages."""
    is_deep = source.suffix.lower() in (".tif", ".tiff", ".lsm")
    return Path(tempfile.mkdtemp(dir=RESULTS.name), f"{source.stem}-{ending}{'.tif' if is_deep else '.png'}")


def shown(path):
    return visionop.preview(path, SHOWN_SIDE)


@explained
def show(path):
    return [shown(path)] * 3


@explained
def classify(path):
    return dict(visionop.classify(path))


@explained
def segment(path, channel, axes):
    out = result_path(path, "nuclei")
    overlay, table = out.with_name("overlay.png"), out.with_suffix(".csv")
    chosen = int(channel) if channel.isdecimal() else channel or None
    saving = {"out": out, "overlay": overlay, "table": table}
    visionop.segment(path, instances=True, channel=chosen, axes=axes or None, **saving)
    return shown(overlay), [str(out), str(table), str(overlay)]


@explained
def inpaint(path, painting):
    strokes = [layer[..., 3] for layer in (painting or {}).get("layers", [])]
    if not np.any(strokes):
        raise gr.Error("Paint over what should go first.", print_exception=False)
    mask = Image.fromarray(np.max(strokes, 0)).resize(visionop.preview(path).size)
    out = visionop.inpaint(path, np.asarray(mask) > 32, out=result_path(path, "filled"))
    return shown(out), str(out)


@explained
def upscale(path, scale):
    out = visionop.upscale(path, scale, out=result_path(path, f"x{scale:g}"))
    large = shown(out)
    return (shown(path).resize(large.size, Image.Resampling.BICUBIC), large), str(out)


def build():
    picture = functools.partial(gr.Image, format="png", height=SHOWN_HEIGHT, buttons=[], interactive=False)
    setting = functools.partial(gr.Textbox, show_label=False, container=False)
    with gr.Blocks(title="visionop", analytics_enabled=False, delete_cache=(3600, 86400)) as page:
        gr.Markdown("# visionop\nDrop in an image, then pick a task. Everything runs on this computer.")
        source = gr.File(label="Image", height=140, elem_id="source")
        with gr.Tab("Classify"):
            go = gr.Button("Name it", variant="primary")
            with gr.Row():
                photograph, labels = picture(label="Image"), gr.Label(label="Likeliest labels")
            go.click(classify, source, labels)
        with gr.Tab("Segment"):
            with gr.Row(equal_height=True):
                channel = setting(placeholder="Channel, if it has several")
                axes = setting(placeholder="Axes, such as CYX, if the file names none")
                go = gr.Button("Find the nuclei", variant="primary")
            with gr.Row():
                field, overlay = picture(label="Image"), picture(label="Nuclei")
            found = [overlay, gr.File(label="Labels, table and overlay")]
            go.click(segment, [source, channel, axes], found)
        with gr.Tab("Inpaint"):
            go = gr.Button("Fill the painted holes", variant="primary")
            with gr.Row():
                painting = gr.ImageEditor(
                    label="Paint over what should go",
                    brush=gr.Brush(colors=["#ff00aa"], color_mode="fixed"),
                    sources=[],
                    transforms=[],
                    layers=False,
                    buttons=[],
                    format="png",
                    height=SHOWN_HEIGHT,
                    elem_id="painting",
                )
                filled = picture(label="Filled")
            mended = [filled, gr.File(label="At full size")]
            go.click(inpaint, [source, painting], mended)
        with gr.Tab("Upscale"):
            with gr.Row(equal_height=True):
                scale = gr.Slider(1, 8, 2, step=0.1, label="Scale")
                go = gr.Button("Enlarge", variant="primary")
            both = gr.ImageSlider(label="Bicubic, and visionop", format="png", buttons=[], interactive=False)
            enlarged = [both, gr.File(label="At full size")]
            gr.on([go.click, scale.release], upscale, [source, scale], enlarged)
        everything = [photograph, field, painting, labels, *found, *mended, *enlarged]
        source.clear(lambda: [None] * len(everything), outputs=everything)
        source.upload(show, source, [photograph, field, painting], show_progress="hidden")
    return page


def serve(port=None, **options):
    """Every setting that an environment variable could turn outward is fixed here."""
    return build().launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        footer_links=[],
        max_file_size=MAX_UPLOAD,
        **options,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int)
    serve(parser.parse_args().port)
