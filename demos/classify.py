"""Name what is in a photograph: python demos/classify.py [IMAGE] [MODEL]"""

import sys

import skimage.data

import visionop

image = sys.argv[1] if len(sys.argv) > 1 else skimage.data.chelsea()
model = sys.argv[2] if len(sys.argv) > 2 else "afno_atto"

for label, probability in visionop.classify(image, model=model):
    print(f"{probability:6.1%}  {label}")
