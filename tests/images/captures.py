"""Generated captures of a digit: what scanners, phones and paint programs do to it.

Each takes a 28x28 digit with ink high and a random generator, and gives a Pillow image.
"""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps


def inverted(digit, rng):
    return Image.fromarray(~digit)


def padded(digit, rng):
    return Image.fromarray(~np.pad(digit, rng.integers(0, 150, (2, 2))))


def enlarged(digit, rng):
    side = int(rng.integers(40, 500))
    method = rng.choice([Image.NEAREST, Image.BILINEAR, Image.BICUBIC, Image.LANCZOS])
    return inverted(digit, rng).resize((side, side), int(method))


def transparent(digit, rng):
    image = Image.new("RGBA", (28, 28), ["black", "white", "blue", "red"][rng.integers(4)])
    image.putalpha(Image.fromarray(digit))
    return image


def jpeg(digit, rng):
    return _compress(inverted(digit, rng), int(rng.integers(50, 95)))


def cropped(digit, rng):
    image = Image.fromarray(digit).resize((112, 112), Image.BICUBIC)
    return ImageOps.invert(image.crop(image.point(lambda level: level > 100).getbbox()))


def thin_pen(digit, rng):
    ink = Image.fromarray(digit).resize((168, 168), Image.BICUBIC).point(lambda level: 255 * (level > 128))
    while (thinner := ink.filter(ImageFilter.MinFilter(3))).getbbox():
        if thinner.filter(ImageFilter.MaxFilter(3)).histogram()[255] < 0.985 * ink.histogram()[255]:
            break
        ink = thinner
    return ImageOps.invert(ink)


def grainy_scan(digit, rng):
    ink = _sheet(digit, 100, 90, rng)
    return Image.fromarray(~((ink * 0.75 > rng.random(ink.shape)) | (rng.random(ink.shape) < 0.002)))


def specks(digit, rng):
    image = Image.fromarray(np.uint8(255 - 180 * _sheet(digit, 160, 100, rng)))
    for x, y in rng.integers(0, 160, (8, 2)).tolist():
        ImageDraw.Draw(image).ellipse((x, y, x + 2, y + 2), fill=40)
    return image


def uneven_light(digit, rng):
    ink = _sheet(digit, 240, int(rng.integers(70, 200)), rng)
    return _photograph(ink, 0.75 + 0.22 * _slope(240, rng), rng)


def shadow(digit, rng):
    edge = 1 / (1 + np.exp(rng.uniform(15, 80) * (_slope(240, rng) - rng.uniform(-0.8, 0.8))))
    return _photograph(_sheet(digit, 240, int(rng.integers(70, 160)), rng), 0.55 + 0.35 * edge, rng)


def ruled(digit, rng):
    light = np.full((240, 240), 0.9)
    light[(np.arange(240) + rng.integers(70)) % 70 < 2] *= 0.8
    return _photograph(_sheet(digit, 240, 140, rng), light, rng)


def on_a_desk(digit, rng):
    page = _photograph(_sheet(digit, 160, 110, rng), 0.8, rng)
    return ImageOps.expand(page, tuple(rng.integers(3, 130, 4).tolist()), int(rng.choice([0, 60, 255])))


def chalk(digit, rng):
    return ImageOps.invert(uneven_light(digit, rng))


def far_away(digit, rng):
    return _photograph(
        _sheet(digit, 900, int(rng.integers(50, 150)), rng), 0.75 + 0.15 * _slope(900, rng), rng
    )


LOSSLESS = [inverted, padded, enlarged, transparent, jpeg]
HARSH = [cropped, thin_pen, grainy_scan, specks, uneven_light, shadow, ruled, on_a_desk, chalk, far_away]


def _sheet(digit, side, digit_side, rng):
    sheet = Image.new("L", (side, side))
    corner = (side - digit_side) * rng.uniform(0.15, 0.85, 2)
    large = Image.fromarray(digit).resize((digit_side, digit_side), Image.BICUBIC)
    sheet.paste(large, tuple(corner.astype(int).tolist()))
    return np.clip(np.asarray(sheet) / 128 - 0.5, 0, 1)


def _slope(side, rng):
    angle, steps = rng.uniform(0, 2 * np.pi), np.linspace(-1, 1, side)
    return np.cos(angle) * steps + np.sin(angle) * steps[:, None]


def _photograph(ink, light, rng):
    levels = 240 * light * (1 - rng.uniform(0.45, 0.9) * ink) + rng.normal(0, rng.uniform(1, 6), ink.shape)
    return _compress(Image.fromarray(np.uint8(np.clip(levels, 0, 255))), 85)


def _compress(image, quality):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)
