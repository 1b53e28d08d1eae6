"""The classic digit network, exported, runs on an emulated Cortex-M3, which has no floating-point unit."""

import re
import subprocess

import numpy as np
from c_programs import STRICT, needs, run, stated_needs
from PIL import Image

from mlpcore import fit, load_digits, load_images
from mlpcore.exchange import export

pytestmark = needs("arm-none-eabi-gcc", "qemu-system-arm")

FLASH, RAM = 16_000, 1000  # bytes, for all of the firmware. The linker refuses more.

MEMORY = f"""
MEMORY {{ flash : ORIGIN = 0, LENGTH = {FLASH}  ram : ORIGIN = 0x20000000, LENGTH = {RAM} }}
SECTIONS {{
    .text : {{ KEEP(*(.vectors)) *(.text*) *(.rodata*) }} > flash
    .variables (NOLOAD) : {{ *(.data*) *(.bss*) ram_start = .; }} > ram
    stack_top = ORIGIN(ram) + LENGTH(ram);
    pattern_end = stack_top - 32;
}}
"""

#: It reads each image from the host and writes its answers there, by semihosting. The stack starts full of
#: a pattern, so that what is left of it shows how deep it went.
FIRMWARE = """
#include <stdint.h>
#include "digits.h"

enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x18, FINISHED = 0x20026, PATTERN = 0x5AC35AC3 };
extern uint32_t ram_start[], pattern_end[], stack_top[];
void reset(void);

static uint32_t host(uint32_t operation, const void *arguments) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uint32_t ask(uint32_t operation, uint32_t a, uint32_t b, uint32_t c) {
    const uint32_t arguments[] = {a, b, c};
    return host(operation, arguments);
}

__attribute__((noinline)) static void answer(void) {
    const uint32_t in = ask(OPEN, (uint32_t)"in", 1, 2), out = ask(OPEN, (uint32_t)"out", 5, 3);
    float pixels[DIGITS_N_INPUTS], outputs[DIGITS_N_OUTPUTS + 2];
    while (ask(READ, in, (uint32_t)pixels, sizeof pixels) == 0) {
        digits_predict(pixels, outputs);
        outputs[DIGITS_N_OUTPUTS] = (float)(digits_labels[digits_label(outputs)][0] - '0');
        const volatile uint32_t *word = ram_start;
        while (*word == PATTERN) word++;
        outputs[DIGITS_N_OUTPUTS + 1] = (float)(4 * (stack_top - word));
        ask(WRITE, out, (uint32_t)outputs, sizeof outputs);
    }
}

void reset(void) {
    for (volatile uint32_t *word = ram_start; word < pattern_end; word++) *word = PATTERN;
    answer();
    host(EXIT, (void *)FINISHED);
}

__attribute__((section(".vectors"), used))
static const struct { uint32_t *stack; void (*start)(void); } vectors = {stack_top, reset};
"""


def check_on_cortex_m(model, images, digits, folder):
    export(model, folder / "digits.c")
    (folder / "firmware.c").write_text(FIRMWARE, encoding="utf-8")
    (folder / "memory.ld").write_text(MEMORY, encoding="utf-8")
    images.astype("<f4").tofile(folder / "in")
    compiler = ["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-Os", *STRICT, "-nostartfiles"]
    run([*compiler, "-Tmemory.ld", "-Wl,--gc-sections,-e,reset", "firmware.c", "digits.c", "-lm"], folder)
    board = ["qemu-system-arm", "-M", "mps2-an385", "-display", "none", "-nic", "none", "-semihosting"]
    subprocess.run([*board, "-kernel", "a.out"], cwd=folder, check=True, capture_output=True, timeout=60)
    answers = np.fromfile(folder / "out", "<f4").reshape(len(images), -1)
    np.testing.assert_allclose(answers[:, :-2], model.predict_proba(images), atol=1e-5)
    assert answers[:, -2].tolist() == list(digits)

    sizes = dict(
        re.findall(r"^(\.\w+) +(\d+)", run(["arm-none-eabi-size", "-A", "a.out"], folder), re.MULTILINE)
    )
    stack, callers_arrays = answers[:, -1].max(), 4 * (images[0].size + answers.shape[1])
    print(f"flash: {sizes['.text']} bytes; stack: {stack:.0f} bytes")
    assert stack + int(sizes.get(".variables", 0)) < RAM
    assert stack - callers_arrays <= stated_needs(folder / "digits.c")[2]


def test_the_classic_network_on_shrunken_digits(tmp_path):
    images, digits = (own[::125] for own in load_digits())
    images = np.stack([np.asarray(Image.fromarray(image[4:24, 4:24]).resize((8, 8))) for image in images])
    model = fit(images, digits, classic=True)
    assert model.network.sizes == (64, 32, 10)
    check_on_cortex_m(model, images, digits, tmp_path)


def test_the_classic_network_on_its_own_digits(shared_data, tmp_path):
    bitmaps, goals = load_images(shared_data / "classic-digits")
    check_on_cortex_m(fit(shared_data / "classic-digits", classic=True), bitmaps, goals, tmp_path)
