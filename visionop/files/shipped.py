"""The trained models inside the package. Each is a run folder, with a card."""

from pathlib import Path

from .runs import Run

WEIGHTS_FOLDER = Path(__file__).parents[1] / "weights"
DARCY_MODEL = "darcy"
FLOW_MODEL = "flow"
INPAINT_MODEL = "inpaint"
NUCLEI_MODEL = "nuclei"
UPSCALE_MODEL = "upscale"


def shipped_runs() -> dict[str, Run]:
    return {config.parent.name: Run(config.parent) for config in sorted(WEIGHTS_FOLDER.glob("*/config.json"))}
