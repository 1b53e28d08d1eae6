// Draws with mouse, pen or finger, sends the picture to the server, and shows its answer.
"use strict";

const MOST_ROWS = 12; // a model with more labels shows its best ones
const element = (id) => document.getElementById(id);
const pad = element("pad");
const pen = pad.getContext("2d");
const strokes = new Map(); // the last point of each pointer that is down
let asking = false;
let changed = false;

function clear() {
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, pad.width, pad.height);
  ask();
}

function drawTo(event) {
  const frame = pad.getBoundingClientRect();
  const point = [
    ((event.clientX - frame.left) * pad.width) / frame.width,
    ((event.clientY - frame.top) * pad.height) / frame.height,
  ];
  Object.assign(pen, { lineWidth: 18, lineCap: "round", strokeStyle: "#000" });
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
      const body = await new Promise((resolve) => pad.toBlob(resolve));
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

function show({ labels, scores, seen }) {
  const rows = labels.map((label, index) => ({ label, score: scores ? scores[index] : 0 }));
  const ranked = [...rows].sort((a, b) => b.score - a.score);
  const best = scores ? ranked[0] : null;
  const shown = rows.length > MOST_ROWS ? ranked.slice(0, MOST_ROWS) : rows;
  element("scores").replaceChildren(...shown.map((row) => scoreRow(row, row === best)));
  element("winner").textContent = best ? best.label : "blank";
  element("winner").className = !best ? "blank" : best.label.length > 2 ? "long" : "";
  showInput(seen);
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

function showInput(rows) {
  const canvas = Object.assign(element("seen"), { width: rows[0].length, height: rows.length });
  const pixels = Uint8ClampedArray.from(rows.flat().flatMap((ink) => [ink, ink, ink, 255]));
  canvas.getContext("2d").putImageData(new ImageData(pixels, canvas.width), 0, 0);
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
element("clear").addEventListener("click", clear);
document.addEventListener("keydown", (event) => event.key === "Escape" && clear());
clear();
