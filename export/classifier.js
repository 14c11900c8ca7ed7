// An exported image classifier in the browser. It needs the global `protobuf`, which index.html loads.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

export const UNSURE = "(unsure)";
const METADATA_PROPS = 14; // a field of ModelProto in onnx.proto, whose entries have a key (1) and a value (2)

/** The classifier in the bytes of an .onnx file: its `classNames`, its `unsureBelow`, and `classify(pixels)`. */
export async function loadClassifier(bytes) {
  const metadata = new Map(fields(bytes, METADATA_PROPS).map((entry) => [1, 2].map((n) => text(fields(entry, n)[0]))));
  if (!metadata.has("class_names") || !metadata.has("image_size")) {
    throw new Error("it is not an image classifier exported by kerasssl");
  }
  const classNames = JSON.parse(metadata.get("class_names"));
  const unsureBelow = JSON.parse(metadata.get("unsure_below") ?? "0");
  const session = await ort.InferenceSession.create(bytes);

  /** The `label` of opaque ImageData, and its `classes` from the likeliest on. The model does the resizing. */
  async function classify({ data, height, width }) {
    const rgb = new Uint8Array(height * width * 3);
    for (let from = 0, to = 0; to < rgb.length; from++) {
      if (from % 4 !== 3) rgb[to++] = data[from];
    }
    const image = new ort.Tensor("uint8", rgb, [1, height, width, 3]);
    const { probabilities } = await session.run({ image }, ["probabilities"]);
    const classes = classNames.map((name, n) => ({ name, probability: probabilities.data[n] }));
    classes.sort((a, b) => b.probability - a.probability);
    return { label: classes[0].probability < unsureBelow ? UNSURE : classes[0].name, classes };
  }

  return { classNames, unsureBelow, classify, release: () => session.release() };
}

/** Draw an image file on a canvas, upright, in sRGB and on white where it is transparent, and return its ImageData. */
export async function readImage(file, canvas) {
  const bitmap = await createImageBitmap(file, { imageOrientation: "from-image" });
  const { width, height } = bitmap;
  const context = Object.assign(canvas, { width, height }).getContext("2d", { willReadFrequently: true });
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  const pixels = context.getImageData(0, 0, width, height);
  if (pixels.data[3] === 0) throw new Error("it is too large for this browser"); // such a canvas stays blank
  return pixels;
}

/** Each value of one field of a protobuf message. onnxruntime-web does not give a model's metadata. */
function fields(message, number) {
  const reader = protobuf.Reader.create(message);
  const found = [];
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    if (tag >>> 3 === number) found.push(reader.bytes());
    else reader.skipType(tag & 7);
  }
  return found;
}

function text(bytes) {
  return new TextDecoder().decode(bytes);
}
