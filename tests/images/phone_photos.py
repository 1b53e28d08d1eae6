"""Generated phone photos, harsher than those of `written_pages`: any pen, paper, angle and light."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from mlpcore.images.pages.kernels import components

INKS = ((25, 25, 30), (30, 45, 150), (20, 70, 190), (190, 35, 40), (20, 120, 70), (105, 105, 110))
PAPERS = ((250, 250, 248), (245, 238, 215), (250, 235, 120), (205, 205, 205), (235, 240, 250))
BOARDS = ((35, 60, 45), (30, 30, 35))
RULINGS = ("plain", "lined", "squared", "dotted grid")
BLANKS = ("boxes", "rounded boxes", "double line", "table", "comb", "brackets", "dashed box", "shaded rows")


def skeleton(digit):
    """The (x, y) points along the middle of a 28x28 digit's strokes, by Zhang and Suen's thinning."""
    mask = np.pad(np.asarray(Image.fromarray(digit).resize((84, 84), Image.BICUBIC)) > 120, 1)
    inner, ring = mask[1:-1, 1:-1], ((0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0))
    for turn in range(16):
        near = np.array([mask[y : y + 84, x : x + 84] for y, x in ring])
        north, east, south, west = np.roll(near[::2], 2 * (turn % 2), axis=0)
        count, changes = near.sum(axis=0), (near < np.roll(near, 1, axis=0)).sum(axis=0)
        inner &= ~((count >= 3) & (count <= 6) & (changes == 1) & ~(east & south & (north | west)))
    pieces, boxes = components(np.ascontiguousarray(inner).view(np.uint8))
    is_stroke = np.append(False, boxes[:, 4] >= min(20, boxes[:, 4].max()))  # and not a speck
    points = np.argwhere(is_stroke[pieces])[:, ::-1].astype(float)
    return (points - points.min(axis=0)) / max(np.ptp(points, axis=0).max(), 1)


def strokes(text, digits, labels, rng, pen, gaps=(0.06, 0.4), point_gaps=(0.05, 0.25)):
    """The points of a row's strokes, in heights of the writing, with the radius of the pen at each."""
    parts, x, slant, narrow = [], 0.0, rng.uniform(-0.1, 0.25), rng.uniform(0.7, 1.05)
    for index, character in enumerate(text):
        along, radius = np.linspace(0, 1, 30)[:, None], pen / 2
        if character == " ":
            x += 1.3
            continue
        if character == ".":  # a dab of the pen, or a short tick
            points = along * rng.uniform(0, 0.07, 2) + (0, rng.uniform(0.8, 1.03))
            radius *= rng.uniform(0.9, 1.5)
        elif character == ",":
            points = along * (-rng.uniform(0.03, 0.15), rng.uniform(0.2, 0.4)) + (
                0.15,
                rng.uniform(0.8, 0.95),
            )
        elif character == "-":
            points = along * (rng.uniform(0.3, 0.6), rng.uniform(-0.08, 0.04)) + (0, rng.uniform(0.4, 0.65))
        else:
            points = skeleton(digits[rng.choice(np.flatnonzero(labels == int(character)))])
            points = points * (narrow, 1) * rng.uniform(0.85, 1.1)
            points[:, 1] += (1 - points[:, 1].max()) / 2 + rng.uniform(-0.06, 0.06)
        by_sign = character in ".,-" or text[index - 1] in ".,-"
        points[:, 0] += x + radius + rng.uniform(*(point_gaps if by_sign else gaps)) - points[:, 0].min()
        while by_sign and parts and _clearance(parts[-1], points) < radius + 0.03:
            points[:, 0] += 0.02
        x = points[:, 0].max() + radius
        parts.append(np.column_stack([points, np.full(len(points), radius)]))
    path = np.vstack(parts) if parts else np.zeros((0, 3))
    path[:, 0] += slant * (1 - path[:, 1])
    return path


def _clearance(stroke, points):
    return (np.linalg.norm(stroke[:, None, :2] - points, axis=2) - stroke[:, 2:]).min()


def ink(path, size, height, corner):
    """Draw strokes in a picture of (width, height), from 0 to 1."""
    zoom = 3 if height < 50 else 1
    image = Image.new("L", (zoom * size[0], zoom * size[1]))
    draw = ImageDraw.Draw(image)
    for x, y, radius in (zoom * (path * height + (*corner, 0))).tolist():
        radius = max(radius - 0.5, 0.012 * zoom * height)
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), 255)
    return np.asarray(image.reduce(zoom), np.float32) / 255


def ruling(kind, size, height, base, rng):
    """Notebook paper, from 0 to 1, with a line near `base`."""
    image = Image.new("L", size)
    draw, width = ImageDraw.Draw(image), max(round(height * rng.uniform(0.012, 0.035)), 1)
    step = round(height * (rng.uniform(1.1, 1.8) if kind == "lined" else rng.uniform(0.45, 1.3)))
    ys, xs = range(round(base) % step, size[1], step), range(rng.integers(step), size[0], step)
    for y in ys if kind in ("lined", "squared") else ():
        draw.line((0, y, size[0], y), 255, width)
    for x in {"squared": xs, "lined": [height // 3] * rng.integers(2)}.get(kind, ()):
        draw.line((x, 0, x, size[1]), 255, width)
    for x, y in [(x, y) for x in xs for y in ys if kind == "dotted grid"]:
        draw.ellipse((x, y, x + width + 1, y + width + 1), 255)
    return np.asarray(image, np.float32) / 255 * rng.uniform(0.15, 0.5)


def printed(kind, size, height, cells, rng):
    """A form, from 0 to 1, for so many characters in cells 1.3 heights wide, two heights from the corner."""
    image = Image.new("L", size)
    draw, width = ImageDraw.Draw(image), max(round(height * rng.uniform(0.015, 0.07)), 1)
    xs = [round(height * (2 + 1.3 * cell)) for cell in range(cells + 1)]
    top, bottom = round(height * rng.uniform(1.55, 1.8)), round(height * rng.uniform(3.1, 3.4))
    apart = round(height * rng.choice([0, 0.06, 0.1]))
    if kind.endswith("boxes"):
        corner = height * rng.uniform(0.1, 0.3) * (kind != "boxes")
        for left in xs[:-1]:
            box = left + apart, top, left + xs[1] - xs[0] - apart + width - 1, bottom
            draw.rounded_rectangle(box, corner, None, 255, width)
    elif kind in ("double line", "comb"):
        for y in (bottom, bottom + 3 * width + 1)[: 1 + (kind != "comb")]:
            draw.line((xs[0], y, xs[-1], y), 255, width)
        for x in xs if kind == "comb" else ():
            draw.line((x, bottom - height * (0.6 if x in (xs[0], xs[-1]) else 0.3), x, bottom), 255, width)
    elif kind == "table":
        for y in range(top % (bottom - top), size[1], bottom - top):
            draw.line((0, y, size[0], y), 255, width)
        for x in (xs[0], xs[-1]):
            draw.line((x, 0, x, size[1]), 255, width)
    elif kind == "brackets":  # cells that are open at the top
        for left in xs[:-1]:
            a, b, y = left + apart + 2, left + xs[1] - xs[0] - apart - 2, bottom - 0.4 * height
            draw.line((a, y, a, bottom, b, bottom, b, y), 255, width)
    elif kind == "dashed box":
        dash = max(round(height * rng.uniform(0.06, 0.2)), width + 1)
        for x, y in [(x, y) for x in range(xs[0], xs[-1], 2 * dash) for y in (top, bottom)]:
            draw.line((x, y, x + dash, y), 255, width)
        for x, y in [(x, y) for y in range(top, bottom - dash, 2 * dash) for x in (xs[0], xs[-1])]:
            draw.line((x, y, x, y + dash), 255, width)
    else:
        for y in range(top % (2 * (bottom - top)), size[1], 2 * (bottom - top)):
            draw.rectangle((0, y, size[0], y + bottom - top), 80)
    return np.asarray(image, np.float32) / 255 * rng.uniform(0.35, 0.9)


def capture(writing, print_, rng, turn=6, board=False, desk=False):
    """Photograph ink and print: coloured, at an angle, in uneven light, blurred, noisy and compressed."""
    paper, pen = (BOARDS, ((235, 235, 230), (240, 225, 120))) if board else (PAPERS, INKS)
    paper, pen = (np.dot(colours[rng.integers(len(colours))], (0.3, 0.59, 0.11)) for colours in (paper, pen))
    height, width = writing.shape

    def field(cells):
        noise = Image.fromarray(np.float32(rng.random((max(cells * height // width, 2), cells))))
        return np.asarray(noise.resize((width, height), Image.BILINEAR))

    writing = writing * (1 - rng.uniform(0, 0.4) * field(40))
    page = paper * (1 - print_) * (1 - writing) + pen * writing
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * (width / 2, height / 2)
    angle = np.radians(rng.uniform(-turn, turn))
    corners = corners @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    corners *= rng.uniform(1.05, 1.3) if desk else 1
    corners += rng.normal((width / 2, height / 2), 0.004 * turn * height, (4, 2))
    edge = 0 if desk else max(width, height) // 6  # the paper goes on beyond the picture
    image = Image.fromarray(np.pad(np.uint8(page), edge, "edge"))
    image = image.transform(
        (width, height),
        Image.QUAD,
        (corners + edge).ravel(),
        Image.BILINEAR,
        fillcolor=int(rng.integers(30, 130)),
    )
    light = rng.uniform(0.65, 1) * (1 - rng.uniform(0, 0.3) * field(3))
    if rng.random() < 0.4:  # the shadow of a hand or of the phone
        light *= 1 - rng.uniform(0.2, 0.5) / (1 + np.exp(rng.uniform(10, 60) * (field(3) - 0.45)))
    levels = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.1)))) * light
    levels += rng.uniform(1, 4) * rng.standard_normal(levels.shape, np.float32)
    file = io.BytesIO()
    Image.fromarray(np.uint8(levels.clip(0, 255))).save(file, "JPEG", quality=int(rng.integers(55, 95)))
    return file.getvalue()


def photo(text, digits, labels, rng, paper="plain", turn=6, board=False, desk=False, **spacing):
    """The JPEG of a number on a page, in anything from a fine pen to a marker."""
    height = round(np.exp(rng.uniform(np.log(32), np.log(110))))
    path = strokes(text, digits, labels, rng, np.exp(rng.uniform(np.log(0.04), np.log(0.15))), **spacing)
    length, margins = path[:, 0].max(initial=2), rng.uniform(0.9, 2.5, 4)
    size = round(height * (length + margins[0] + margins[1])), round(height * (1 + margins[2] + margins[3]))
    lines = ruling(paper, size, height, height * (margins[2] + rng.uniform(0.95, 1.15)), rng)
    return capture(ink(path, size, height, height * margins[::2]), lines, rng, turn, board, desk)


def form(kind, text, digits, labels, rng):
    """The JPEG of a form with a character in each cell. Spaces leave it empty."""
    height, pen = int(rng.integers(26, 70)), rng.uniform(0.05, 0.11)
    size, paths = (round(height * (4 + 1.3 * len(text))), 5 * height), []
    for cell, character in enumerate(text):
        path = strokes(character, digits, labels, rng, pen, gaps=(0, 0))
        path[:, 0] += 1.3 * cell + 0.65 - path[:, 0].max(initial=0) / 2 + rng.uniform(-0.1, 0.1)
        paths.append(path)
    layers = (
        ink(np.vstack(paths), size, height, (2 * height,) * 2),
        printed(kind, size, height, len(text), rng),
    )
    margin = round(height * rng.uniform(0, 1.2))
    window = slice(margin, size[1] - margin), slice(margin, size[0] - margin)
    return capture(*(layer[window] for layer in layers), rng, turn=rng.choice([0, 2, 5]))
