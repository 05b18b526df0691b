"""Fill the holes of a picture: python demos/inpaint.py [IMAGE MASK]"""

import sys

import skimage.data
from PIL import Image, ImageDraw

import visionop

if len(sys.argv) == 3:
    image, mask = sys.argv[1:]
elif len(sys.argv) > 1:
    sys.exit("Give an image and its mask, which is white where the holes are.")
else:
    image = Image.fromarray(skimage.data.coffee())
    mask = Image.new("L", image.size)
    for layer in (image, mask):
        ImageDraw.Draw(layer).text((60, 150), "Old caption", "white", font_size=96)
    image.save("damaged.png")

# The letters' soft edges reach a little past the mask's threshold.
print("Saved", visionop.inpaint(image, mask, grow=2, out="mended.png", overwrite=True))
