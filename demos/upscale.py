"""Enlarge a picture, beside Lanczos: python demos/upscale.py [IMAGE] [SCALE]"""

import sys

import skimage.data
from PIL import Image

import visionop

if len(sys.argv) > 1:
    # In 8 bits, for the sheet. Given the path itself, `upscale` keeps the depth.
    small = visionop.preview(sys.argv[1])
else:
    small = Image.fromarray(skimage.data.astronaut()).resize((192, 192))
scale = float(sys.argv[2]) if len(sys.argv) > 2 else 3.5

large = visionop.upscale(small, scale)

sheet = Image.new(large.mode, (2 * large.width, large.height))
sheet.paste(small.resize(large.size, Image.Resampling.LANCZOS))
sheet.paste(large, (large.width, 0))
sheet.save("lanczos-and-visionop.png")
print("Saved lanczos-and-visionop.png: Lanczos on the left, visionop on the right")
