"""Whole numbers, forms and sheets, on generated pictures."""

import json
import pickle
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import phone_photos
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from written_pages import FORMS, cheque, cropped, on_form, photograph, random_digits, sheet, write

from mlpcore import Model, fit
from mlpcore.base.notes import DataWarning
from mlpcore.cli import main
from mlpcore.images import load_digits

DIGITS, LABELS = load_digits()
VERSION_1 = Path(__file__).parents[1] / "model" / "version-1"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def clear(demo_model):
    """The digits that the model is sure of, and their labels."""
    sure = demo_model.predict_proba(DIGITS)[np.arange(len(LABELS)), LABELS] > 0.95
    return DIGITS[sure], LABELS[sure]


@pytest.fixture(scope="module")
def saved(demo_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "demo.mlp"
    demo_model.save(path)
    return str(path)


def on_white(ink):
    return np.uint8(255 - 255 * ink)


@pytest.mark.parametrize("text", ["37", "12.5", "-40", "3,14", "0.25", "20 46", "1111", "-7.0 93"])
def test_a_number_keeps_its_signs_and_spaces(demo_model, clear, rng, text):
    """Several drawings, because the instruction set's rounding decides which odd digit the model misreads."""
    pages = [on_white(write(text, *clear, rng)) for _ in range(9)]
    readings = demo_model.read_all(pages)
    assert readings == demo_model.read_all([~page for page in pages])
    assert readings.count(text) >= 7


def test_rows_come_in_order_on_a_turned_page(demo_model, clear, rng):
    lines = ["2046 73", "9", "580.3 614"]
    pages = [Image.fromarray(on_white(sheet(lines, *clear, rng))) for _ in range(7)]
    readings = demo_model.read_all([page.rotate(-5, Image.BICUBIC, True, fillcolor=255) for page in pages])
    right = [reading for reading in readings if reading.split("\n") == lines]
    assert len(right) >= 5 and all(reading.count("\n") == 2 for reading in readings)
    assert [one.row for one in right[0].characters] == [0] * 6 + [1] + [2] * 8


@pytest.mark.parametrize("zoom", [1, 3, 40])
def test_boxes_are_in_the_pictures_own_pixels(demo_model, clear, zoom):
    page = np.zeros((40, 90), np.uint8)
    four, two = (clear[0][clear[1] == digit][0] for digit in (4, 2))
    page[3:31, 10:38], page[8:36, 36:64] = four, two
    reading = demo_model.read(Image.fromarray(~page).resize((90 * zoom, 40 * zoom), Image.BICUBIC))
    assert reading == "42"
    for one, digit, corner in zip(reading.characters, (four, two), ((10, 3), (36, 8)), strict=True):
        expected = np.add(Image.fromarray(digit > 100).getbbox(), corner * 2)
        assert np.divide(one.box, zoom) == pytest.approx(expected, abs=1.5)
        assert 0.7 < one.score <= 1
    assert pickle.loads(pickle.dumps(reading)).characters == reading.characters


def test_touching_digits_are_cut(demo_model, clear, rng):
    texts = [random_digits(rng, 2, 2) for _ in range(40)]
    pairs = [on_white(cropped(write(text, *clear, rng, gaps=(-0.12, -0.04)), rng)) for text in texts]
    assert np.mean(np.array(demo_model.read_all(pairs)) == texts) >= 0.8


def test_broken_strokes_are_joined(demo_model, clear, rng):
    ink = write("8035", *clear, rng, height=60)
    ink[88:91] = 0
    assert demo_model.read(on_white(ink)) == "8035"


def test_digits_that_stand_on_a_line_are_not_its_teeth(demo_model, clear, rng):
    """The line can cut a crumb off a foot, which passes for a point in about one picture in twenty."""
    whole = clean = 0
    for text in ("10801", "6006", "8130") * 10:
        ink = cropped(write(text, *clear, rng, height=50), rng, 0)
        ink = np.pad(ink, ((6, 6), (2, 2)))
        ink[-11:-8] = 1
        reading = demo_model.read(on_white(ink))
        whole += sum(map(str.isdigit, reading)) == len(text)
        clean += len(reading.strip(".").replace(" ", "")) == len(text)
    assert whole >= 28 and clean >= 24


def test_the_strokes_that_close_an_amount_are_no_digit(demo_model, clear, rng):
    ink = np.pad(write("408", *clear, rng), ((0, 0), (0, 30)))
    ink[52:56, -60:-25] = ink[59:63, -60:-25] = 1
    assert demo_model.read(on_white(ink)).rstrip("- ") == "408"


@pytest.mark.parametrize("kind", FORMS)
def test_a_form_is_background(demo_model, clear, rng, kind):
    texts = [random_digits(rng, 1, 4) for _ in range(10)]
    readings = demo_model.read_all([on_form(kind, text, *clear, rng) for text in texts])
    assert sum(reading.replace(" ", "") == text for reading, text in zip(readings, texts, strict=True)) >= 8
    empty = [on_form(kind, " " * n, *clear, rng) for n in (1, 2, 5)]
    assert demo_model.read_all(empty) == [""] * 3
    assert demo_model.predict(empty).tolist() == [None] * 3
    assert demo_model.predict(on_form(kind, "3", *clear, rng))[0] == 3


@pytest.mark.parametrize("kind", ["rounded", "turned", "stripes", "dashed"])
def test_other_printed_shapes_are_background(demo_model, clear, kind):
    page = Image.new("L", (200, 200), 250)
    draw = ImageDraw.Draw(page)
    if kind in ("rounded", "turned"):
        draw.rounded_rectangle((20, 20, 180, 180), 20 * (kind == "rounded"), outline=40, width=2)
        page = page.rotate(5 * (kind == "turned"), Image.BICUBIC, fillcolor=250)
    for at in range(20, 180, 40) if kind == "stripes" else ():
        draw.line((at, 0, at, 200), 120, 2)
    for at in range(20, 180, 12) if kind == "dashed" else ():
        for edge in (16, 186):
            draw.line((at, edge, at + 6, edge), 40, 2)
            draw.line((edge, at + 4, edge, at + 10), 40, 2)
    assert demo_model.read(page) == ""
    page.paste(20, (45, 45), Image.fromarray(clear[0][clear[1] == 3][0]).resize((110, 110)))
    assert demo_model.read(page) == "3"


@pytest.mark.parametrize("kind", phone_photos.BLANKS)
def test_a_photographed_form_is_background(demo_model, clear, rng, kind):
    empty = [phone_photos.form(kind, " " * n, *clear, rng) for n in (1, 2, 3, 4, 5)]
    assert demo_model.read_all(empty).count("") >= 5 - (kind == "dashed box")
    readings = demo_model.read_all([phone_photos.form(kind, "308", *clear, rng) for _ in range(5)])
    assert [reading.replace(" ", "") for reading in readings].count("308") >= 3


@pytest.mark.parametrize("turn", [0, 3, 16])
def test_squared_paper_as_dark_as_the_pen_is_erased_whole(demo_model, clear, rng, turn):
    lines = [random_digits(rng, 8, 8) for _ in range(4)]
    ink = 0.65 * sheet(lines, *clear, rng)
    grid = np.zeros(ink.shape)
    grid[::27] = grid[:, ::27] = 0.55
    written, empty = (
        Image.fromarray(on_white(1 - (1 - layer) * (1 - grid))).rotate(
            turn, Image.BICUBIC, True, fillcolor=255
        )
        for layer in (ink, 0)
    )
    assert demo_model.read(empty) == ""
    found = demo_model.read(written).replace(" ", "")
    assert SequenceMatcher(None, found, "\n".join(lines)).ratio() > 0.85


@pytest.mark.parametrize("kind", ["boxed comb", "tints", "underlines"])
@pytest.mark.parametrize("text", ["90", "947"])
def test_cells_marked_in_other_ways_are_background(demo_model, clear, kind, text):
    page = Image.new("L", (40 + 60 * len(text), 110), 245)
    draw = ImageDraw.Draw(page)
    for left in range(20, page.width - 20, 60):
        if kind == "boxed comb":
            draw.rectangle((20, 20, page.width - 20, 90), outline=30, width=2)
            draw.line((left, 72, left, 90), 30, 2)
        else:
            draw.rectangle(
                (left + 2, 20 if kind == "tints" else 78, left + 56, 80), 170 if kind == "tints" else 30
            )
    assert demo_model.read(page) == ""
    for cell, digit in enumerate(map(int, text)):
        page.paste(10, (22 + 60 * cell, 20), Image.fromarray(clear[0][clear[1] == digit][0]).resize((56, 56)))
    assert demo_model.read(page).replace(" ", "") == text


def test_the_dots_of_dotted_paper_are_no_points(demo_model, clear, rng):
    for text in ("2046", "20.46"):
        inks = [write(text, *clear, rng, gaps=(0.3, 0.4)) for _ in range(20)]
        for ink in inks:
            for y, x in np.ndindex(len(ink) // 19, ink.shape[1] // 19):
                ink[19 * y : 19 * y + 3, 19 * x : 19 * x + 3] = 0.7
        readings = [reading.replace(" ", "") for reading in demo_model.read_all(list(map(on_white, inks)))]
        assert readings.count(text) >= 17
        assert "." not in text or all("." in reading for reading in readings)


def test_a_point_that_blur_joins_to_a_digit_is_kept(demo_model):
    page = Image.new("L", (260, 160), 255)
    draw = ImageDraw.Draw(page)
    draw.line((60, 50, 58, 110), 0, 6)
    draw.ellipse((64, 101, 72, 109), 0)
    draw.ellipse((85, 50, 125, 110), outline=0, width=6)
    assert demo_model.read(page.filter(ImageFilter.GaussianBlur(1.6))) == "1.0"


def test_a_long_comma_is_no_row_of_its_own(demo_model, clear, rng):
    page = Image.fromarray(on_white(write("3 0", *clear, rng, gaps=(0, 0))))
    x = demo_model.read(page).characters[0].box[2] + 20
    ImageDraw.Draw(page).line((x + 3, 76, x - 3, 96), 0, 4)
    assert demo_model.read(page).replace(" ", "") == "3,0"


def test_predict_gives_no_label_for_tight_pairs(demo_model, clear, rng):
    inks = [cropped(write(random_digits(rng, 2, 2), *clear, rng, 20, (-0.1, 0.2)), rng) for _ in range(60)]
    narrow = [ink for ink in inks if ink.shape[1] <= 32]
    squares = np.array([on_white(np.pad(ink, [(0, 32 - side) for side in ink.shape])) for ink in narrow])
    with pytest.warns(DataWarning, match="several characters"):
        tight, in_array, in_list = (
            demo_model.predict(pictures).tolist()
            for pictures in (list(map(on_white, inks)), squares, list(squares))
        )
    assert tight.count(None) >= 57
    assert in_array == in_list and in_array.count(None) >= 0.8 * len(narrow) > 5
    filled = [Image.fromarray(digit[3:25, 3:25]) for digit in clear[0][::50]]
    assert None not in demo_model.predict(filled).tolist()


def test_amounts_on_a_pattern(demo_model, clear, rng):
    texts = [random_digits(rng, 3, 5) for _ in range(20)]
    assert np.mean([demo_model.read(cheque(text, *clear, rng)) == text for text in texts]) >= 0.6


@pytest.mark.parametrize(
    ("text", "strokes"),
    [
        ("1", [[(150, 60), (150, 240)]]),
        ("7", [[(90, 60), (210, 60), (130, 240)]]),
        ("4", [[(100, 60), (100, 160), (220, 160)], [(190, 60), (190, 250)]]),
    ],
)
def test_straight_strokes_are_not_a_form(demo_model, text, strokes):
    page = Image.new("L", (300, 300), 255)
    for stroke in strokes:
        ImageDraw.Draw(page).line(stroke, fill=0, width=4)
    assert demo_model.read(page) == text
    ImageDraw.Draw(page).rectangle((20, 20, 280, 280), outline=0, width=3)
    assert demo_model.read(page) == text


@pytest.mark.parametrize("text", ["42", "11", "7 3", "-5", "90210"])
def test_predict_gives_no_label_for_several_characters(demo_model, clear, rng, text):
    pages = [on_white(write(one, *clear, rng)) for one in (text, "6")]
    with pytest.warns(DataWarning, match=r"several characters: image 0\. Use model\.read"):
        assert demo_model.predict(pages).tolist() == [None, 6]


def test_any_shape_and_content_is_safe(demo_model, rng):
    for shape in [(1, 1), (1, 700), (700, 1), (2, 3), (40, 784), (150, 200)]:
        assert demo_model.read(np.full(shape, 200, np.uint8)) == ""
        for density in (0.02, 0.5):
            reading = demo_model.read(np.uint8(rng.random(shape) < density) * 255)
            assert all(one.box[2] <= shape[1] and one.box[3] <= shape[0] for one in reading.characters)


def test_read_takes_one_picture_and_a_handwriting_model(demo_model):
    with pytest.raises(ValueError, match="holds 3: use read_all"):
        demo_model.read(DIGITS[:3])
    with pytest.raises(ValueError, match="trained with handwriting=True"):
        Model.load(VERSION_1 / "images.mlp").read(DIGITS[0])


def test_the_verifier_is_saved_and_adds_no_label(demo_model, saved):
    model = Model.load(saved)
    assert np.array_equal(model.verifier.weights, demo_model.verifier.weights)
    assert model.labels == tuple(range(10))
    assert model.predict_proba(DIGITS[:5]).sum(axis=1) == pytest.approx(1)
    model.verifier = model.network
    with pytest.raises(ValueError, match="verifier"):
        Model.from_state(*model.to_state())


def test_a_model_without_a_verifier_reads_too(saved, clear, rng):
    model = Model.load(saved)
    model.verifier = None
    assert model.read(on_white(write("20.46", *clear, rng))) == "20.46"
    old = Model.load(VERSION_1 / "handwriting.mlp")
    assert len(old.read(on_white(write("100", *clear, rng))).characters) == 3


def letters(text, rng, size=40):
    page = Image.new("L", (size * (len(text) + 2), 3 * size), 255)
    for index, letter in enumerate(text):
        font = ImageFont.load_default(size * rng.uniform(0.9, 1.1))
        ImageDraw.Draw(page).text((size + 0.85 * size * index, size), letter, 0, font)
    return page


def test_sheets_of_letters_train_a_model_that_reads_words(rng):
    sheets = [letters(letter * 12, rng) for letter in "ACEHT"]
    with pytest.warns(DataWarning, match=r"Read 5 sheets as 60 examples: image 0 \(12\)"):
        model = fit(sheets, list("ACEHT"), handwriting=True, epochs=100)
    assert model.read(letters("TEACH", rng, 60)) == "TEACH"


def test_shapes_and_words_stay_whole(rng):
    def square(side):
        page = Image.new("L", (100, 100), 255)
        ImageDraw.Draw(page).rectangle((10, 10, side, side), outline=0, width=3)
        return page

    pictures = [square(side) for side in range(60, 90, 4)] + [letters("HOSE", rng, 20) for _ in range(8)]
    model = fit(pictures, ["square"] * 8 + ["hose"] * 8, handwriting=True, epochs=100)
    assert model.predict([square(75), letters("HOSE", rng, 24)]).tolist() == ["square", "hose"]


def test_the_read_command(saved, clear, rng, tmp_path, capsys):
    photo, empty, drawn = (str(tmp_path / name) for name in ("a.png", "b.png", "out.png"))
    photograph(write("-3.5", *clear, rng, height=80), rng).save(photo)
    Image.new("L", (90, 90), 255).save(empty)
    assert main(["read", saved, photo]) == 0
    assert capsys.readouterr().out == "-3.5\n"
    assert main(["read", saved, photo, empty]) == 0
    assert capsys.readouterr() == (f"{photo}: -3.5\n{empty}: \n", f"Found no writing in {empty}\n")
    assert main(["read", saved, photo, "--json", "--annotate", drawn]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["file"], [one["text"] for one in answer["characters"]]) == (photo, list("-3.5"))
    left, top, _, bottom = answer["characters"][1]["box"]
    with Image.open(drawn) as image:
        red, _, blue = image.getpixel((left, (top + bottom) // 2))
    assert abs(red - blue) > 100
    for words, cause in (
        ([photo, empty, "--annotate", drawn], "one picture"),
        ([photo, "--annotate", photo], "replace"),
    ):
        assert main(["read", saved, *words]) == 1
        assert cause in capsys.readouterr().err


def test_predict_names_read_and_recall_shows_each_character(saved, clear, rng, tmp_path, capsys):
    Image.fromarray(on_white(write("42", *clear, rng))).save(path := str(tmp_path / "a.png"))
    assert main(["predict", saved, path]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines()[1] == path + "," * 11
    assert "Use mlpcore read" in err
    assert "blank" not in err
    assert main(["recall", saved, path]) == 0
    titles = [line for line in capsys.readouterr().out.splitlines() if line[:1].strip()]
    assert titles == [f"{path}: 42", "Character 1: 4", "Character 2: 2"]
