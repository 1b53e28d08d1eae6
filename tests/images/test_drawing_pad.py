"""The drawing pad's server, and its page in headless Chromium with real pointer events."""

import contextlib
import http.client
import io
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from written_pages import photograph, write

from mlpcore import fit
from mlpcore.draw import DrawingServer
from mlpcore.images import load_digits

SEVEN = [(-70, -90), (0, -92), (70, -90), (25, 0), (-20, 100)]  # from the middle of the pad
ZERO = [(int(60 * np.sin(angle)), int(-100 * np.cos(angle))) for angle in np.linspace(0, 2 * np.pi, 17)]


@contextlib.contextmanager
def running(model):
    with DrawingServer(model) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture(scope="module")
def server(demo_model):
    with running(demo_model) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for argument in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=900,700"):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def request(server, method, path, body=None, headers=()):
    with contextlib.closing(http.client.HTTPConnection(*server.server_address, timeout=10)) as connection:
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return response.status, response.read()


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def draw(browser, points, pointer="mouse"):
    from selenium.webdriver.common.actions.action_builder import ActionBuilder
    from selenium.webdriver.common.actions.pointer_input import PointerInput

    pad = browser.find_element("id", "pad")
    actions = ActionBuilder(browser, mouse=PointerInput(pointer, pointer), duration=10)
    actions.pointer_action.move_to(pad, *points[0]).pointer_down()
    for point in points[1:]:
        actions.pointer_action.move_to(pad, *point)
    actions.pointer_action.pointer_up()
    actions.perform()


def winner(browser):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 20, 0.02).until(
        lambda _: browser.execute_script("return document.body.ariaBusy") == "false"
    )
    return browser.find_element("id", "winner").text


def test_a_picture_gets_the_models_scores(server, demo_model):
    digit = load_digits()[0][-1]
    status, body = request(server, "POST", "/recall", png(Image.fromarray(~digit)))
    answer = json.loads(body)
    assert (server.server_address[0], status, answer["labels"]) == ("127.0.0.1", 200, list("0123456789"))
    assert answer["scores"] == pytest.approx(demo_model.predict_proba(digit)[0])
    assert np.array_equal(np.ravel(answer["seen"]), demo_model.encode(digit).inputs[0])


@pytest.mark.parametrize(
    ("method", "path", "body", "headers", "status"),
    [
        ("GET", "/server.py", None, {}, 404),
        ("GET", "/", None, {"Host": "elsewhere.invalid"}, 403),
        ("POST", "/recall", None, {"Origin": "http://elsewhere.invalid"}, 403),
        ("POST", "/recall", None, {"Content-Length": "2000000"}, 413),
        ("POST", "/recall", None, {"Content-Length": "-1"}, 411),
        ("POST", "/recall", b"words", {}, 400),
        ("POST", "/recall", b"P5 5000 5000 255 ", {}, 400),
    ],
)
def test_bad_requests_are_refused(server, method, path, body, headers, status):
    assert request(server, method, path, body, headers)[0] == status
    assert request(server, "GET", "/")[0] == 200


def test_a_port_in_use_is_named(server, demo_model):
    with pytest.raises(ValueError, match=f"port {server.server_address[1]}"):
        DrawingServer(demo_model, server.server_address[1])


@pytest.mark.parametrize(("pointer", "points", "digit"), [("mouse", SEVEN, "7"), ("touch", ZERO, "0")])
def test_a_drawing_is_read_and_cleared(server, browser, pointer, points, digit):
    browser.get(server.url)
    assert winner(browser) == "blank"
    draw(browser, points, pointer)
    assert winner(browser) == digit
    shares = [float(cell.text.rstrip("%")) for cell in browser.find_elements("class name", "share")]
    assert (len(shares), np.argmax(shares)) == (10, int(digit))
    browser.find_element("id", "clear").click()
    assert winner(browser) == "blank"
    assert browser.get_log("browser") == []


def test_a_whole_number_is_read(server, browser):
    browser.get(server.url)
    draw(browser, [(x - 90, y) for x, y in SEVEN])
    draw(browser, [(x + 80, y) for x, y in ZERO])
    assert winner(browser) == "70"
    browser.find_elements("css selector", "#cards button")[0].click()
    assert browser.find_element("css selector", ".best .label").text == "7"


@pytest.mark.parametrize(
    "event",
    [
        "new DragEvent('drop', {dataTransfer: files})",
        "new ClipboardEvent('paste', {clipboardData: files})",
    ],
)
def test_a_photo_is_dropped_or_pasted(server, browser, event):
    rng = np.random.default_rng(0)
    photo = photograph(write("40.6", *load_digits(), rng, height=60), rng)
    browser.get(server.url)
    script = f"""const files = new DataTransfer();
        files.items.add(new File([Uint8Array.from(arguments[0])], "photo.png"));
        document.dispatchEvent({event});"""
    browser.execute_script(script, list(png(photo)))
    assert winner(browser) == "40.6"
    assert len(browser.find_elements("css selector", "#boxes div")) == 4


def test_fifty_requests_at_once_are_all_answered(server):
    body, together = png(Image.fromarray(~load_digits()[0][-1])), threading.Barrier(50)

    def ask(_):
        together.wait()
        return json.loads(request(server, "POST", "/recall", body)[1])["text"]

    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(ask, range(50))) == ["9"] * 50


def test_labels_stay_text(browser):
    images, digits = (array[::10] for array in load_digits())
    labels = np.where(digits == 7, "<b>seven</b>", "</script><i>&amp;")
    with running(fit(images, labels, handwriting=True, epochs=30)) as server:
        browser.get(server.url)
        draw(browser, SEVEN)
        assert winner(browser) in labels
    assert {cell.text for cell in browser.find_elements("class name", "label")} == set(labels)
    assert browser.find_elements("css selector", "b, i") == []
