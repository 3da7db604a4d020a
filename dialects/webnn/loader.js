/** The context and the weights that the options of `load` ask for. */
async function open({ weights, context: given, ...options }) {
  if (!given && !globalThis.navigator?.ml) {
    throw new Error(
      "WebNN is not available. It needs a secure page (https or localhost), and Chromium may " +
        "need --enable-features=WebMachineLearningNeuralNetwork.",
    );
  }
  const context = given ?? (await navigator.ml.createContext(options));
  checkPorts(context.opSupportLimits());
  checkSupport(context.opSupportLimits());
  weights ??= new URL(encodeURIComponent(WEIGHTS_FILE), import.meta.url);
  const buffer = weights instanceof ArrayBuffer ? weights : await download(weights);
  checkWeights(buffer);
  return { context, weights: buffer, close: () => given ?? context.destroy() };
}

const ARRAYS = {
  float32: Float32Array,
  float16: globalThis.Float16Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int4: Uint8Array,
  uint4: Uint8Array,
};

const elementCount = (shape) => shape.reduce((count, size) => count * size, 1);

function byteLength(dataType, shape) {
  const bits = Number(dataType.match(/\d+/));
  return Math.ceil((elementCount(shape) * bits) / 8);
}

function view(weights, offset, dataType, shape) {
  return { dataType, shape, bytes: new Uint8Array(weights, offset, byteLength(dataType, shape)) };
}

function checkWeights(weights) {
  if (ArrayBuffer.isView(weights) || weights?.byteLength === undefined) {
    throw new TypeError(`The weights must be the ArrayBuffer of ${WEIGHTS_FILE}.`);
  }
  if (weights.byteLength !== WEIGHTS_LENGTH) {
    throw new RangeError(
      `${WEIGHTS_FILE} should have ${WEIGHTS_LENGTH} bytes, not ${weights.byteLength}. ` +
        "Was it cut short, or compiled for another module?",
    );
  }
}

function checkPorts(limits) {
  const refused = Object.entries({ input: inputs, output: outputs }).flatMap(([side, ports]) => {
    const { dataTypes, rankRange } = limits[side];
    const fits = ({ dataType, shape }) =>
      dataTypes.includes(dataType) && !(shape.length > rankRange?.max);
    return ports
      .filter((each) => each.port !== null && !fits(each))
      .map(({ name, dataType, shape }) => `the ${side} "${name}" as ${dataType}[${shape}]`);
  });
  if (refused.length) {
    throw new Error(
      `This WebNN context cannot take ${refused.join(", or ")}. ` +
        "Compile the model with --profile webnn-portable.",
    );
  }
}

function checkSupport(limits) {
  const missing = [];
  for (const [operator, operands] of Object.entries(NEEDS)) {
    for (const [operand, ranks] of Object.entries(operands)) {
      const limit = limits[operator]?.[operand];
      for (const [dataType, rank] of Object.entries(ranks)) {
        if (!limit?.dataTypes.includes(dataType) || rank > limit.rankRange?.max) {
          missing.push(`${operator} with ${operand} of ${dataType} and rank ${rank}`);
        }
      }
    }
  }
  if (missing.length) throw new Error(`This WebNN context lacks ${missing.join("; ")}.`);
}

async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`Could not fetch ${url}: HTTP ${response.status}.`);
  return response.arrayBuffer();
}

function toArray(values, { name, dataType, shape }) {
  const Type = ARRAYS[dataType];
  const length = byteLength(dataType, shape) / Type.BYTES_PER_ELEMENT;
  if (values?.length !== length) {
    const found = values?.length ?? "none";
    throw new RangeError(`The input "${name}" needs ${length} values [${shape}], not ${found}.`);
  }
  if (values instanceof Type) return values;
  const numbers = Array.from(values, dataType.endsWith("64") ? BigInt : Number);
  const array = Type.from(numbers);
  const lost = numbers.findIndex((number, index) => number !== array[index]);
  if (lost >= 0 && dataType.includes("int")) {
    throw new RangeError(`The input "${name}" is ${dataType}, which cannot hold ${values[lost]}.`);
  }
  return array;
}
