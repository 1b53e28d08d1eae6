// Takes a drawing or a photo, sends the picture to the server, and shows its answer.
"use strict";

const MOST_ROWS = 12; // a model with more labels shows its best ones
const MOST_PIXELS = 3e6; // these two keep a photo within the server's limits
const MOST_BYTES = 2 ** 20;
const element = (id) => document.getElementById(id);
const pad = element("pad");
const pen = pad.getContext("2d");
const blankSize = { width: pad.width, height: pad.height };
const strokes = new Map(); // the last point of each pointer that is down
let asking = false;
let changed = false;

function reset(size) {
  Object.assign(pad, size);
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, pad.width, pad.height);
}

function clear() {
  reset(blankSize);
  ask();
}

async function openPhoto(file) {
  if (!file) return;
  document.body.ariaBusy = "true";
  try {
    const photo = await createImageBitmap(file);
    const scale = Math.min(Math.sqrt(MOST_PIXELS / (photo.width * photo.height)), 1);
    reset({ width: Math.ceil(photo.width * scale), height: Math.ceil(photo.height * scale) });
    pen.imageSmoothingQuality = "high";
    pen.drawImage(photo, 0, 0, pad.width, pad.height);
    ask();
  } catch {
    element("problem").textContent = `This browser cannot open ${file.name} as a picture.`;
    document.body.ariaBusy = "false";
  }
}

async function padAsFile() {
  const encode = (...format) => new Promise((resolve) => pad.toBlob(resolve, ...format));
  let file = await encode("image/png");
  for (let quality = 0.9; file.size > MOST_BYTES && quality > 0; quality -= 0.2) {
    file = await encode("image/jpeg", quality);
  }
  return file;
}

function drawTo(event) {
  const frame = pad.getBoundingClientRect();
  const point = [
    ((event.clientX - frame.left) * pad.width) / frame.width,
    ((event.clientY - frame.top) * pad.height) / frame.height,
  ];
  Object.assign(pen, { lineWidth: (12 * pad.width) / frame.width, lineCap: "round", strokeStyle: "#000" });
  pen.beginPath();
  pen.moveTo(...(strokes.get(event.pointerId) ?? [point[0] - 0.1, point[1]]));
  pen.lineTo(...point);
  pen.stroke();
  strokes.set(event.pointerId, point);
  ask();
}

// One request at a time, so that answers arrive in order and the last is for the finished drawing.
async function ask() {
  changed = true;
  if (asking) return;
  asking = true;
  document.body.ariaBusy = "true";
  while (changed) {
    changed = false;
    try {
      const body = await padAsFile();
      const response = await fetch("recall", { method: "POST", body });
      if (!response.ok) throw new Error(await response.text());
      show(await response.json());
      element("problem").textContent = "";
    } catch (error) {
      element("problem").textContent = `No answer. Is mlpcore draw still running? (${error.message})`;
    }
  }
  asking = false;
  document.body.ariaBusy = "false";
}

function show({ labels, text, characters, cards }) {
  const winner = element("winner");
  winner.textContent = text === null ? "several characters: reading them needs a handwriting model" : text || "blank";
  winner.className = !text ? "blank" : text.length > 10 ? "long" : "";
  element("boxes").replaceChildren(...characters.map(outline));
  const buttons = cards.map(({ seen, scores }, index) => {
    const button = Object.assign(document.createElement("button"), { type: "button" });
    button.ariaLabel = `Show the scores of character ${index + 1}`;
    button.append(picture(seen));
    button.addEventListener("click", () => {
      for (const other of buttons) other.ariaPressed = String(other === button);
      showScores(labels, scores);
    });
    return button;
  });
  element("cards").replaceChildren(...buttons);
  if (buttons.length) buttons.at(-1).click();
  else showScores(labels, null);
}

function outline({ box: [left, top, right, bottom] }) {
  const across = (pixels) => `${(100 * pixels) / pad.width}%`;
  const down = (pixels) => `${(100 * pixels) / pad.height}%`;
  const box = document.createElement("div");
  Object.assign(box.style, { left: across(left), top: down(top), width: across(right - left), height: down(bottom - top) });
  return box;
}

function showScores(labels, scores) {
  const rows = labels.map((label, index) => ({ label, score: scores ? scores[index] : 0 }));
  const ranked = [...rows].sort((a, b) => b.score - a.score);
  const best = scores ? ranked[0] : null;
  const shown = rows.length > MOST_ROWS ? ranked.slice(0, MOST_ROWS) : rows;
  element("scores").replaceChildren(...shown.map((row) => scoreRow(row, row === best)));
}

// Labels go in through textContent alone, so they can never become markup.
function scoreRow({ label, score }, isBest) {
  const make = (tag, className, textContent = "") =>
    Object.assign(document.createElement(tag), { className, textContent });
  const row = make("li", isBest ? "best" : "");
  const track = make("span", "track");
  track.appendChild(make("span", "bar")).style.width = `${100 * score}%`;
  row.append(make("span", "label", label), track, make("span", "share", `${(100 * score).toFixed(1)}%`));
  return row;
}

function picture(rows) {
  const canvas = Object.assign(document.createElement("canvas"), { width: rows[0].length, height: rows.length });
  const pixels = Uint8ClampedArray.from(rows.flat().flatMap((ink) => [ink, ink, ink, 255]));
  canvas.getContext("2d").putImageData(new ImageData(pixels, canvas.width), 0, 0);
  return canvas;
}

pad.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  pad.setPointerCapture(event.pointerId);
  drawTo(event);
});
pad.addEventListener("pointermove", (event) => strokes.has(event.pointerId) && drawTo(event));
for (const end of ["pointerup", "pointercancel"]) {
  pad.addEventListener(end, (event) => strokes.delete(event.pointerId));
}
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  openPhoto(event.dataTransfer.files[0]);
});
document.addEventListener("paste", (event) => openPhoto(event.clipboardData.files[0]));
element("choose").addEventListener("click", () => element("file").click());
element("file").addEventListener("change", ({ target }) => {
  openPhoto(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
element("clear").addEventListener("click", clear);
document.addEventListener("keydown", (event) => event.key === "Escape" && clear());
clear();
