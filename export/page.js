// The page: load model.onnx, or a model that is dropped, and show the answer for each photo. Names are set as text.

import { loadClassifier, readImage, UNSURE } from "./classifier.js";

const SHOWN_CLASSES = 5;
const element = (selector) => document.querySelector(selector);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const isModel = (file) => file.name.toLowerCase().endsWith(".onnx");

let classifier;
let queue = Promise.resolve();

/** One job at a time, so that a photo waits for the model and answers come in order. */
function inTurn(name, job) {
  queue = queue.then(async () => {
    element("#result").hidden = true;
    try {
      await job();
    } catch (error) {
      element("#problem").textContent = `Cannot use ${name}: ${error.message ?? error}`;
    }
  });
}

async function useModel(name, source) {
  const loaded = await loadClassifier(new Uint8Array(await source.arrayBuffer()));
  await classifier?.release();
  classifier = loaded;
  const unsure = loaded.unsureBelow ? `, and is unsure below ${percent(loaded.unsureBelow)}` : "";
  element("#status").textContent = `${name} knows ${loaded.classNames.length} classes${unsure}.`;
}

async function showAnswer(file) {
  if (!classifier) throw new Error("there is no model yet. Drop an .onnx file first.");
  const { label, classes } = await classifier.classify(await readImage(file, element("canvas")));
  element("#label").textContent = label;
  element("#detail").textContent = label === UNSURE ? `${file.name}: no class is likely enough` : file.name;
  element("table").replaceChildren(...classes.slice(0, SHOWN_CLASSES).map(rowOf));
  element("#result").hidden = false;
}

function rowOf({ name, probability }) {
  const row = document.createElement("tr");
  row.appendChild(document.createElement("th")).textContent = name;
  row.insertCell().appendChild(document.createElement("meter")).value = probability;
  row.insertCell().textContent = percent(probability);
  return row;
}

/** A model and a photo may come together. */
function take(files) {
  const model = files.find(isModel);
  const photo = files.find((file) => !isModel(file));
  element("#problem").textContent = "";
  if (model) inTurn(model.name, () => useModel(model.name, model));
  if (photo) inTurn(photo.name, () => showAnswer(photo));
}

element("input").addEventListener("change", ({ target }) => {
  take([...target.files]);
  target.value = ""; // or the same file could not be chosen twice
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") take([...event.dataTransfer.files]);
  });
}

inTurn("model.onnx", async () => {
  element("#status").textContent = "Loading the model.";
  try {
    const response = await fetch("model.onnx", { cache: "no-cache" });
    if (response.ok) await useModel("model.onnx", response);
  } finally {
    if (!classifier) element("#status").textContent = "Drop an .onnx file, or put model.onnx beside this page.";
  }
});
