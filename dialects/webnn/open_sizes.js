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
