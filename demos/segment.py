"""Count and outline the nuclei in an image: python demos/segment.py [IMAGE] [CHANNEL]"""

import sys

import numpy as np
import skimage.color
import skimage.data
import skimage.filters

import visionop

if len(sys.argv) > 1:
    image = sys.argv[1]
else:  # The model knows fluorescence best, so the nuclear stain is unmixed from the others.
    image = skimage.filters.gaussian(skimage.color.rgb2hed(skimage.data.immunohistochemistry())[..., 0])
channel = sys.argv[2] if len(sys.argv) > 2 else None

labels = visionop.segment(
    image, instances=True, channel=channel, overlay="nuclei.png", table="nuclei.csv", overwrite=True
)

areas = np.bincount(np.ravel(labels))[1:]
print(f"{len(areas)} nuclei, covering {areas.sum()} pixels. Saved nuclei.png and nuclei.csv")
