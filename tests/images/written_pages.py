"""Generated pictures of numbers: 28x28 digits set in rows, on forms and patterns, and photographed."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

FORMS = ("box", "boxes", "comb", "line", "dotted line", "ruled", "squared", "tinted", "pattern")


def glyph(digit, height, rng, thin):
    """A digit's ink from 0 to 1, cropped, and if `thin` as a ballpoint would draw it."""
    image = Image.fromarray(digit).resize((112, 112), Image.BICUBIC)
    if thin:
        smooth = np.asarray(image.filter(ImageFilter.GaussianBlur(3.5)), float)
        nearby = np.max([np.roll(smooth, (y, x), (0, 1)) for y in (-4, 0, 4) for x in (-4, 0, 4)], axis=0)
        image = Image.fromarray(np.uint8(255 * ((smooth > 0.8 * nearby) & (smooth > 60))))
    image = image.crop(image.point(lambda level: 255 * (level > 90)).getbbox())
    scale = height / max(image.size)
    size = max(round(image.width * scale * rng.uniform(0.8, 1.05)), 1), max(round(image.height * scale), 1)
    return np.asarray(image.resize(size, Image.LANCZOS)) / 255


def write(text, digits, labels, rng, height=40, gaps=(0.08, 0.35), thin=False, pitch=None):
    """One row's ink, with a margin of one `height` all round. `pitch` gives each character a cell."""
    ink = np.zeros((3 * height, (2 * len(text) + 2) * height + len(text) * (pitch or 0)))
    x, pen = height, max(height * (0.07 if thin else 0.12), 1.5)
    for index, character in enumerate(text):
        if character == " ":
            x += height
            continue
        if character in ".,-":
            shape, top = _sign(character, height, pen)
        else:
            chosen = rng.choice(np.flatnonzero(labels.astype(str) == character))
            shape = glyph(digits[chosen], height * rng.uniform(0.85, 1.1), rng, thin)
            top = (height - len(shape)) / 2 + rng.uniform(-0.07, 0.07) * height
        if pitch:
            x = height + index * pitch + (pitch - shape.shape[1]) // 2 + int(rng.integers(-2, 3))
        elif index:
            clear = character in ".,-" or text[index - 1] in ".,-"
            x += round(height * max(rng.uniform(*gaps), 0.1 if clear else -1))
        window = ink[height + round(top) :, x:][: len(shape), : shape.shape[1]]
        np.maximum(window, shape, out=window)
        x += shape.shape[1]
    return ink[:, : 2 * height + len(text) * pitch if pitch else x + height]


def cropped(ink, rng, margin=3):
    rows, columns = (np.flatnonzero(ink.max(axis=axis) > 0.3) for axis in (1, 0))
    return np.pad(
        ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], rng.integers(0, margin + 1, (2, 2))
    )


def form(kind, shape, height, pitch, rng):
    """The printed ink, from 0 to 1, of a form that suits a row from `write`."""
    if kind == "pattern":
        return pattern(shape, height, rng)
    image = Image.new("L", shape[::-1])
    draw, width = ImageDraw.Draw(image), int(rng.integers(1, 2 + height // 24))
    top, bottom = round(height * rng.uniform(0.6, 0.85)), round(height * rng.uniform(1.98, 2.3))
    edges, strength = range(height, shape[1] - height + 1, pitch), rng.uniform(0.3, 0.9)
    if kind == "box":
        draw.rounded_rectangle(
            (height - 4, top, edges[-1] + 4, bottom), rng.choice([0, 0, 6]), None, 255, width
        )
    elif kind in ("boxes", "tinted"):
        apart, fill = (3, 255) if kind == "tinted" else (int(rng.choice([0, 3])), None)
        for left in edges[:-1]:
            draw.rectangle((left + apart, top, left + pitch - apart + width - 1, bottom), fill, 255, width)
        strength = rng.uniform(0.1, 0.35) if fill else strength
    elif kind in ("comb", "line"):
        draw.line((edges[0], bottom, edges[-1], bottom), 255, width)
        tooth = height * rng.uniform(0.25, 0.6)
        for x in edges if kind == "comb" else ():
            draw.line((x, bottom - tooth, x, bottom), 255, width)
    elif kind == "dotted line":
        dash = int(rng.choice([width, 3 * width + 2]))
        for x in range(height // 2, shape[1] - height // 2, dash + 2 * width + 3):
            draw.rectangle((x, bottom, x + dash, bottom + width), 255)
    else:
        step, strength = (
            round(height * rng.uniform(0.5 if kind == "squared" else 1.1, 1.4)),
            rng.uniform(0.15, 0.55),
        )
        for y in range(rng.integers(step), shape[0], step):
            draw.line((0, y, shape[1], y), 255, width)
        for x in range(rng.integers(step), shape[1] if kind == "squared" else 0, step):
            draw.line((x, 0, x, shape[0]), 255, width)
    return np.asarray(image) / 255 * strength


def pattern(shape, height, rng):
    """Fine wavy lines in one to three directions, as on a cheque."""
    y, x = np.indices(shape)
    ink = np.zeros(shape)
    for _ in range(rng.integers(1, 4)):
        angle, period = rng.uniform(0, np.pi), max(height * rng.uniform(0.08, 0.25), 3)
        along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        wave = across + rng.uniform(0, 0.4) * height * np.sin(
            along / height * rng.uniform(0.5, 2) + rng.uniform(0, 6)
        )
        ink += rng.uniform(0.08, 0.25) * np.clip(1.1 - abs(wave % period - period / 2), 0, 1)
    return ink


def photograph(ink, rng, printed=0, turn=0, shadow=True):
    """Ink and print on paper, turned by up to `turn` degrees, in uneven light, blurred and compressed."""
    y, x = np.indices(ink.shape) / max(ink.shape)
    pressure = 1 - rng.uniform(0, 0.3) * np.sin(x * rng.uniform(10, 60) + y * rng.uniform(10, 60)) ** 2
    page = Image.fromarray(np.float32((1 - rng.uniform(0.55, 0.9) * pressure * ink) * (1 - printed)))
    page = np.asarray(page.rotate(rng.uniform(-turn, turn), Image.BICUBIC, fillcolor=1))
    light = rng.uniform(140, 245) * (1 - rng.uniform(0, 0.2) * x)
    if shadow and rng.random() < 0.3:
        light *= 1 - 0.35 / (1 + np.exp(rng.uniform(20, 80) * (x + rng.uniform(-1, 1) * y - rng.random())))
    image = Image.fromarray(np.uint8(np.clip(page * light, 0, 255)))
    levels = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.8))))
    levels = levels + rng.normal(0, rng.uniform(1, 4), ink.shape)
    file = io.BytesIO()
    Image.fromarray(np.uint8(np.clip(levels, 0, 255))).save(file, "JPEG", quality=int(rng.integers(65, 95)))
    return Image.open(file)


def random_digits(rng, fewest, most):
    return "".join(map(str, rng.integers(10, size=rng.integers(fewest, most + 1))))


def on_form(kind, text, digits, labels, rng):
    """A photograph of a form with this text in it. Spaces leave it empty."""
    height = int(rng.integers(28, 70))
    pitch = round(height * rng.uniform(1.15, 1.4))
    ink = write(text, digits, labels, rng, height, thin=rng.random() < 0.6, pitch=pitch)
    return photograph(ink, rng, form(kind, ink.shape, height, pitch, rng), turn=rng.choice([0, 3]))


def cheque(text, digits, labels, rng):
    """A small, closely cropped amount on a pattern, often with a line through its feet."""
    height = int(rng.integers(24, 44))
    ink = write(text, digits, labels, rng, height, (-0.1, 0.3), thin=True)
    slant = rng.uniform(-0.1, 0.3)
    ink = np.asarray(
        Image.fromarray(np.float32(ink)).transform(
            ink.shape[::-1], Image.AFFINE, (1, slant, -1.5 * height * slant, 0, 1, 0), Image.BILINEAR
        )
    )
    ink = cropped(ink, rng, height // 3)
    printed = pattern(ink.shape, height, rng)
    if rng.random() < 0.6:
        y = len(ink) - int(rng.integers(2, 9))
        printed[y : y + rng.integers(1, 3)] = rng.uniform(0.3, 0.7)
    return photograph(ink, rng, printed, shadow=False)


def sheet(lines, digits, labels, rng, height=40):
    """The ink of several rows."""
    rows = [write(line, digits, labels, rng, height, (0.15, 0.35), thin=True) for line in lines]
    width = max(row.shape[1] for row in rows)
    rows = [np.pad(row, ((0, 0), (0, width - row.shape[1])))[height // 2 : -height // 2] for row in rows]
    return np.pad(np.vstack(rows), height)


def _sign(character, height, pen):
    """A sign's ink, and how far its top is below the top of the row."""
    image = Image.new("L", (4 * height, 4 * height))
    draw, pen = ImageDraw.Draw(image), 4 * pen
    if character == ".":
        draw.ellipse((0, 0, 1.4 * pen, 1.4 * pen), 255)
    else:
        ends = (
            (0.5 * height + pen, 0, pen, 1.4 * height) if character == "," else (0, pen, 2 * height, pen + 6)
        )
        draw.line(ends, 255, round(pen))
    ink = np.asarray(image.crop(image.getbbox()).reduce(4)) / 255
    return ink, {".": height - len(ink), ",": 0.85 * height, "-": 0.48 * height}[character]
