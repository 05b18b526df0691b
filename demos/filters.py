"""Draw a backbone's learned filters and receptive field: python demos/filters.py [MODEL]

MODEL is a classifier or a segmenter on an fno_* or afno_* backbone: a run folder, or a name.
"""

import sys

import matplotlib.pyplot as plt
import skimage.data
import torch
from matplotlib.colors import SymLogNorm

import visionop

CHANNELS, TOKENS = 6, 32

model = visionop.load(sys.argv[1] if len(sys.argv) > 1 else "nuclei")
mixers = [module for module in model.modules() if isinstance(module, visionop.FNOMixer)]
mixers = list({mixer.dim: mixer for mixer in mixers}.values())  # The last of each stage.
if not mixers:
    sys.exit("This model has no FNOMixer.")

# Run a photograph through the model, and keep what each of those mixers puts out.
outputs = {}
hooks = [
    mixer.register_forward_hook(lambda mixer, _, y: outputs.update({mixer: y.clone()})) for mixer in mixers
]
colours = torch.tensor(skimage.data.astronaut()).permute(2, 0, 1)
image = colours[None, torch.arange(model.spec.channels) % 3].div(255).requires_grad_()
model(image)
for hook in hooks:
    hook.remove()

figure, rows = plt.subplots(
    len(mixers), CHANNELS + 1, figsize=(13, 2 * len(mixers)), squeeze=False, layout="constrained"
)
for (*panels, last), mixer in zip(rows, mixers):
    # A filter is the answer to one bright token: a compact kernel, and low modes that span the image.
    impulse = torch.zeros(1, mixer.dim, TOKENS, TOKENS)
    impulse[..., TOKENS // 2, TOKENS // 2] = 1
    with torch.no_grad():
        filters = (mixer(impulse) - mixer(0 * impulse))[0]
    strongest = filters.flatten(1).norm(dim=1).topk(CHANNELS).indices
    for axes, values in zip(panels, filters[strongest]):
        reach = float(values.abs().max())
        scale = SymLogNorm(reach / 1000, vmin=-reach, vmax=reach)
        axes.imshow(values, cmap="RdBu_r", norm=scale)
    panels[0].set_ylabel(f"{mixer.dim} channels")

    # The receptive field: how strongly each pixel moves the token at the centre.
    y = outputs[mixer]
    centre = y[0, :, y.shape[2] // 2, y.shape[3] // 2]
    influence = torch.autograd.grad(centre.norm(), image, retain_graph=True)[0][0].norm(dim=0)
    last.imshow((influence / influence.max()).clamp(min=1e-5).log10(), cmap="magma")

rows[0, 0].set_title("Filters (logarithmic colours)", loc="left")
rows[0, -1].set_title("Receptive field")
plt.setp(rows, xticks=[], yticks=[])
figure.savefig("filters.png", dpi=100)
print("Saved filters.png")
