"""Building a timm network by name, with errors that a user can act on."""

import difflib
from typing import Any

import timm
from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError
from timm.models import PretrainedCfg, split_model_name_tag
from torch import nn

from ..errors import VisionopError, first_line


def network_config(name: str) -> PretrainedCfg:
    architecture, tag = split_model_name_tag(name)
    tagged = timm.list_models(f"{architecture}.*", include_tags=True) if tag else []
    if not timm.is_model(architecture) or (tag and name not in tagged):
        near = difflib.get_close_matches(name.lower(), tagged or timm.list_models(), cutoff=0.5)
        hint = f"did you mean {', '.join(near)}?" if near else "`visionop models` lists ours"
        raise VisionopError(f"'{name}' is neither a model name nor a run folder; {hint}")
    return timm.get_pretrained_cfg(name) or PretrainedCfg()


def create_network(name: str, pretrained: bool, **arguments: Any) -> nn.Module:
    config = network_config(name)
    if pretrained and not config.has_weights:
        raise VisionopError(f"{name} has no pretrained weights; train it with `visionop train` first")
    if pretrained and config.hf_hub_id and not config.hf_hub_filename:
        # timm would ask the hub for a newer file first, which takes a while and hangs on a poor network.
        cached = try_to_load_from_cache(config.hf_hub_id.rstrip("/"), "model.safetensors")
        if isinstance(cached, str):
            arguments = {"pretrained_cfg_overlay": {"file": cached}} | arguments
    try:
        return timm.create_model(name, pretrained=pretrained, **arguments)
    except (OSError, EntryNotFoundError, HfHubHTTPError) as error:
        source = f"huggingface.co/{config.hf_hub_id}" if config.hf_hub_id else config.url
        raise VisionopError(f"cannot download the weights of {name} from {source}; check the network") from error
    except (TypeError, ValueError, RuntimeError) as error:
        raise VisionopError(f"cannot build {name}: {first_line(error)}") from error
