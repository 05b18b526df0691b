"""The errors that users are meant to read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class VisionopError(ValueError):
    """A problem with what the user gave or asked for. The message is one line that names the cause."""


class DownloadError(VisionopError):
    """Weights that are not in the package could not be fetched."""


class UnknownOption(VisionopError, TypeError):
    """A `TypeError`, as for any unexpected keyword, that the command line also reports in one line."""


@contextmanager
def naming(image: object, unnamed: str = "the image") -> Iterator[None]:
    """Put the file's name, or `unnamed`, before errors that say only what it is or has."""
    try:
        yield
    except VisionopError as error:
        subject = f"{image}:" if isinstance(image, str | os.PathLike) else unnamed
        raise VisionopError(f"{subject} {error}") from None


def first_line(error: BaseException) -> str:
    """The gist of a library's error, to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__
