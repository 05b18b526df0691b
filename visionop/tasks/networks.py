"""Building a timm network by name, with errors that a user can act on."""

import difflib
from typing import Any

import timm
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError
from timm.models import PretrainedCfg, split_model_name_tag
from torch import nn

from ..errors import DownloadError, VisionopError, first_line
from .stored import NEEDS_OWN_NETWORK

WEIGHTS_FILE = "model.safetensors"
HUB_TIMEOUT_SECONDS = 30


def network_config(name: str) -> PretrainedCfg:
    architecture, tag = split_model_name_tag(name)
    tagged = timm.list_models(f"{architecture}.*", include_tags=True) if tag else []
    if not timm.is_model(architecture) or (tag and name not in tagged):
        near = difflib.get_close_matches(name.lower(), tagged or timm.list_models(), cutoff=0.5)
        hint = f"did you mean {', '.join(near)}?" if near else "`visionop models` lists ours"
        raise VisionopError(f"'{name}' is neither a model name nor a run folder; {hint}")
    return timm.get_pretrained_cfg(name) or PretrainedCfg()


def create_network(name: str | None, pretrained: bool, **arguments: Any) -> nn.Module:
    """A run that trained the user's own network stores no name."""
    if name is None:
        raise VisionopError(NEEDS_OWN_NETWORK)
    config = network_config(name)
    if pretrained and not config.has_weights:
        raise VisionopError(f"{name} has no pretrained weights; train it with `visionop train` first")
    if pretrained and config.hf_hub_id and not config.hf_hub_filename:
        arguments = {"pretrained_cfg_overlay": _locate_weights(name, config.hf_hub_id)} | arguments
    try:
        return timm.create_model(name, pretrained=pretrained, **arguments)
    except (OSError, EntryNotFoundError, HfHubHTTPError) as error:
        raise _download_error(name, error) from error
    except (AssertionError, TypeError, ValueError, RuntimeError) as error:
        raise VisionopError(f"cannot build {name}: {first_line(error)}") from error


def _locate_weights(name: str, repository: str) -> dict[str, str]:
    """Use a cached file as it is, or check that there is a hub: offline, timm would retry for a minute."""
    cached = try_to_load_from_cache(repository, WEIGHTS_FILE)
    if isinstance(cached, str):
        return {"file": cached}
    try:
        get_hf_file_metadata(hf_hub_url(repository, WEIGHTS_FILE), timeout=HUB_TIMEOUT_SECONDS)
    except EntryNotFoundError:
        pass  # The hub answered, and timm knows other file names.
    except Exception as error:  # The types depend on the hub client's HTTP library.
        raise _download_error(name, error) from error
    return {}


def _download_error(name: str, error: Exception) -> VisionopError:
    return DownloadError(f"cannot download the weights of {name}; check the network ({first_line(error)})")
