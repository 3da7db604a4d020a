/**
 * Fetch the weights. `run` takes and gives `{ data, shape }`, by the model's names. It builds a
 * graph for each new set of sizes, and keeps as many of the most recent as `graphs` says.
 * `weights` is a URL or an ArrayBuffer, by default the file beside this module. Other options,
 * such as `deviceType`, go to `createContext`, unless you bring your own `context`.
 */
export async function load({ graphs = 4, ...options } = {}) {
  if (!(graphs >= 1)) throw new RangeError(`The option graphs must be 1 or more, not ${graphs}.`);
  const { context, weights, close } = await open(options);
  const recent = new Map(); // by their sizes, the oldest first
  let destroyed = false;

  async function sessionFor(sizes, ports) {
    const key = Object.keys(leastSizes).map((name) => sizes[name]).join();
    const session =
      recent.get(key) ?? (await bind(context, await buildGraph(context, weights, sizes), ports));
    recent.delete(key);
    recent.set(key, session);
    keepOnly(destroyed ? 0 : graphs);
    return session;
  }

  function keepOnly(count) {
    for (const [key, session] of recent) {
      if (recent.size <= count) return;
      session.destroy();
      recent.delete(key);
    }
  }

  let queue = Promise.resolve(); // one run at a time, so that none destroys another's graph
  return {
    async run(values) {
      const sizes = sizesOf(values);
      const ports = portsFor(sizes);
      const entries = ports.inputs
        .filter(({ port }) => port !== null)
        .map((input) => [input.name, toArray(values[input.name]?.data ?? values[input.name], input)]);
      // Copies, since the caller may reuse its arrays before this run's turn comes.
      const arrays = Object.fromEntries(entries.map(([name, array]) => [name, array.slice()]));
      const turn = queue.then(async () => {
        if (destroyed) throw new Error("The model has been destroyed.");
        return (await sessionFor(sizes, ports)).run(arrays);
      });
      queue = turn.catch(() => {});
      const results = await turn;
      return Object.fromEntries(
        ports.outputs.map(({ name, shape, onnxShape = shape }) => [
          name,
          { data: results[name], shape: onnxShape },
        ]),
      );
    },
    destroy() {
      destroyed = true;
      keepOnly(0);
      close();
    },
  };
}

/** The named sizes, read off the inputs' shapes. An input that is never read only fills gaps. */
function sizesOf(values) {
  const sizes = new Map();
  for (const { name, port, shape, onnxShape = shape } of inputs.toSorted(
    (a, b) => (a.port === null) - (b.port === null),
  )) {
    const given = values[name]?.shape;
    if (!given) continue;
    onnxShape.forEach((size, axis) => {
      if (typeof size === "string" && !sizes.has(size)) sizes.set(size, given[axis]);
    });
    const wanted = onnxShape.map((size) => sizes.get(size) ?? size);
    const matters = (size) => port !== null || Object.hasOwn(leastSizes, size);
    const fits = (size, axis) => !matters(size) || wanted[axis] === given[axis];
    if (given.length !== wanted.length || !onnxShape.every(fits)) {
      throw new RangeError(
        `The input "${name}" must have the shape [${onnxShape}], here [${wanted}], not [${given}].`,
      );
    }
  }
  return Object.fromEntries(sizes);
}

function checkSizes(sizes) {
  for (const [name, least] of Object.entries(leastSizes)) {
    const size = sizes?.[name];
    if (!Number.isSafeInteger(size)) {
      const input = inputs.find(({ shape, onnxShape = shape }) => onnxShape.includes(name));
      throw new TypeError(
        `The size "${name}" must be a whole number, not ${size}. ` +
          `\`run\` reads it from the input "${input.name}", given as { data, shape }.`,
      );
    }
    if (size < least) {
      throw new RangeError(`The size "${name}" must be at least ${least}, not ${size}.`);
    }
  }
  for (const [node, holds] of demands(sizes)) {
    if (!holds) {
      throw new RangeError(`At the sizes ${JSON.stringify(sizes)}, ${node} gets an empty tensor.`);
    }
  }
}

const floorDiv = (a, b) => (b === 0 ? 0 : Math.floor(a / b));

const withoutEmpty = (operands) =>
  Object.fromEntries(Object.entries(operands).filter(([, operand]) => operand));

function numbers(dataType, shape, values) {
  const bytes = ARRAYS[dataType].from(values, dataType.endsWith("64") ? BigInt : Number);
  return { dataType, shape, bytes };
}

function progression(dataType, count, start, step) {
  const values = Array.from({ length: count }, (_, index) => start + index * step);
  return numbers(dataType, [count], values);
}

const dequantized = new WeakMap();

/** All graphs get the same array, for as long as the weights' ArrayBuffer lives. */
function dequantizeOnce(...parts) {
  const { buffer } = parts[0].bytes;
  if (!dequantized.has(buffer)) dequantized.set(buffer, new Map());
  const known = dequantized.get(buffer);
  const key = parts.map(({ bytes, dataType, shape }) => [bytes.byteOffset, dataType, shape]).join(";");
  if (!known.has(key)) known.set(key, dequantize(...parts));
  return known.get(key);
}
