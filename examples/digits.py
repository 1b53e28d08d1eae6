"""Learn handwritten digits twice: with the bare network, and with a model that reads any picture."""

import numpy as np
from PIL import Image, ImageDraw

from mlpcore import MLP, fit
from mlpcore.images import load_digits

images, labels = load_digits()  # 5,000 MNIST digits, 28x28, ink from 0 to 255
held_out = np.arange(len(images)) % 10 == 0

# The classic network: on/off pixels, sigmoids, one image at a time in the order given.
order = np.random.default_rng(0).permutation(np.flatnonzero(~held_out))
bitmaps = images >= 128
network = MLP.classic(28 * 28, hidden_neurons=64, teaching_step=0.2, seed=0)
network.train(bitmaps[order], labels[order], epochs=10)
recalled = [network.recall(bitmap).label for bitmap in bitmaps[held_out]]
print(f"Classic network: {np.mean(recalled == labels[held_out]):.1%} of held-out digits")

# `fit` chooses the network. With `handwriting` it also normalises each image and trains on distortions.
model = fit(images[~held_out], labels[~held_out], handwriting=True, validation=0)
accuracy = model.evaluate(images[held_out], labels[held_out])["accuracy"]
print(f"Handwriting model: {accuracy:.1%} of held-out digits")

# It takes pictures of any size and colour: files, arrays or Pillow images.
page = Image.new("RGB", (640, 480), "ivory")
ImageDraw.Draw(page).line([(380, 120), (500, 115), (430, 320)], fill="navy", width=4)
print("A 7 drawn in blue is read as", model.predict(page)[0])
