/** The context and the weights that the options of `load` ask for. */
async function open({ weights, context: given, ...options }) {
  if (!given && !globalThis.navigator?.ml) {
    throw new Error(
      "WebNN is not available. It needs a secure page (https or localhost), and Chromium may " +
        "need --enable-features=WebMachineLearningNeuralNetwork.",
    );
  }
  const context = given ?? (await navigator.ml.createContext(options));
  checkSupport(context.opSupportLimits());
  weights ??= new URL(encodeURIComponent(WEIGHTS_FILE), import.meta.url);
  const buffer = weights instanceof ArrayBuffer ? weights : await download(weights);
  checkWeights(buffer);
  return { context, weights: buffer, close: () => given ?? context.destroy() };
}

/** A graph with a tensor for each port. `run` takes and gives flat arrays. */
async function bind(context, graph, ports) {
  const [fed, read] = [ports.inputs, ports.outputs].map((side) =>
    side.filter(({ port }) => port !== null),
  );
  const allocate = async (side, usage) => {
    const entries = side.map(async ({ port, dataType, shape }) => [
      port,
      await context.createTensor({ dataType, shape, ...usage }),
    ]);
    return Object.fromEntries(await Promise.all(entries));
  };
  const sources = await allocate(fed, { writable: true });
  const results = await allocate(read, { readable: true });

  return {
    async run(values) {
      for (const input of fed) {
        context.writeTensor(sources[input.port], toArray(values[input.name], input));
      }
      context.dispatch(graph, sources, results);
      const entries = ports.outputs.map(async ({ name, port, dataType }) => [
        name,
        new ARRAYS[dataType](port === null ? 0 : await context.readTensor(results[port])),
      ]);
      return Object.fromEntries(await Promise.all(entries));
    },
    destroy() {
      for (const each of [graph, ...Object.values(sources), ...Object.values(results)]) {
        each.destroy();
      }
    },
  };
}
