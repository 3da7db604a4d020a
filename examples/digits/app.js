const [canvas, clear, status, answer, bars] = ["canvas", "button", "#status", "#answer", "#bars"]
  .map((selector) => document.querySelector(selector));
const pen = canvas.getContext("2d");
Object.assign(pen, { lineWidth: 20, lineCap: "round", lineJoin: "round", strokeStyle: "#1c2333" });
let points = [];

for (let digit = 0; digit < 10; digit++) {
  bars.insertAdjacentHTML("beforeend", `<label>${digit}<progress></progress><span></span></label>`);
}

function show(probabilities) {
  const highest = Math.max(...probabilities);
  answer.value = highest ? probabilities.indexOf(highest) : "";
  probabilities.forEach((probability, digit) => {
    const [bar, text] = bars.children[digit].children;
    bar.value = probability;
    text.textContent = probability.toLocaleString("en", { style: "percent" });
  });
}

function reset() {
  points = [];
  pen.clearRect(0, 0, canvas.width, canvas.height);
  show(Array(10).fill(0));
}

/** The drawing as MNIST has its digits: 20 pixels large, in the middle of 28 by 28. */
function pixels() {
  const [x, y] = [0, 1].map((axis) => {
    const along = points.map((point) => point[axis]);
    const [low, high] = [Math.min(...along), Math.max(...along)];
    return { middle: (low + high) / 2, extent: high - low + pen.lineWidth };
  });
  const side = (Math.max(x.extent, y.extent) * 28) / 20;
  const small = new OffscreenCanvas(28, 28).getContext("2d");
  small.imageSmoothingQuality = "high";
  small.drawImage(canvas, x.middle - side / 2, y.middle - side / 2, side, side, 0, 0, 28, 28);
  const { data } = small.getImageData(0, 0, 28, 28);
  return Float32Array.from({ length: 28 * 28 }, (_, index) => data[4 * index + 3] / 255);
}

function draw({ offsetX, offsetY }, from = [offsetX, offsetY]) {
  pen.beginPath();
  pen.moveTo(...from);
  pen.lineTo(offsetX, offsetY);
  pen.stroke();
  points.push([offsetX, offsetY]);
}

function advise(text, command = "") {
  status.textContent = text;
  document.querySelector("#remedy").textContent = command;
}

/** Some builds, such as Debian's Chromium, have the API but nothing behind it. */
async function hasWebNN() {
  try {
    (await navigator.ml.createContext()).destroy();
    return true;
  } catch {
    return false;
  }
}

async function start() {
  if (!(await fetch("out/digits.mjs", { method: "HEAD", cache: "no-store" })).ok) {
    return advise(
      "The model is not compiled yet. In this page's folder, run the command below, then reload.",
      "pycomp digits.onnx --pipeline onnx-to-webnn -o out",
    );
  }
  if (!isSecureContext) return advise("WebNN needs a secure page: use localhost or https.");
  if (!(await hasWebNN())) {
    return advise(
      "This browser has no WebNN back end. Use Google Chrome or Microsoft Edge, and turn WebNN on " +
        "at the address below, or start it with --enable-features=WebMachineLearningNeuralNetwork.",
      "chrome://flags/#web-machine-learning-neural-network",
    );
  }
  const { load } = await import("./out/digits.mjs");
  const model = await load();

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    draw(event);
  };
  canvas.onpointermove = (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) draw(event, points.at(-1));
  };
  canvas.onlostpointercapture = async () => {
    const { probabilities } = await model.run({ image: pixels() });
    show(probabilities);
  };
  clear.onclick = reset;
  advise("Compiled by pycomp, read in your browser by WebNN.");
}

reset();
start().catch((error) => advise(`The model did not load. ${error.message}`));
