"""The `visionop` command: arguments, progress and messages."""

import logging
import sys

from ..allocator import keep_freed_memory, stop_collecting_imports
from ..console import report
from ..errors import VisionopError
from .commands import app


def main() -> None:
    keep_freed_memory()
    stop_collecting_imports()
    # Their failures reach the user as one line of ours.
    for library in ("huggingface_hub", "imagecodecs", "tifffile"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        app(prog_name="visionop")
    except VisionopError as error:
        report(error)
        sys.exit(1)
    except OSError as error:
        report(f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(1)
