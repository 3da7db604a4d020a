/**
 * Fetch the weights and build the graph. `run` takes and gives flat arrays, by the model's names.
 * `weights` is a URL or an ArrayBuffer, by default the file beside this module. Other options,
 * such as `deviceType`, go to `createContext`, unless you bring your own `context`.
 */
export async function load({ weights, context: given, ...options } = {}) {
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
  const graph = await buildGraph(context, buffer);

  const read = inputs.filter(({ port }) => port !== null);
  const allocate = async (ports, usage) => {
    const entries = ports.map(async ({ port, dataType, shape }) => [
      port,
      await context.createTensor({ dataType, shape, ...usage }),
    ]);
    return Object.fromEntries(await Promise.all(entries));
  };
  const sources = await allocate(read, { writable: true });
  const results = await allocate(outputs, { readable: true });

  return {
    async run(values) {
      for (const input of read) {
        context.writeTensor(sources[input.port], toArray(values[input.name], input));
      }
      context.dispatch(graph, sources, results);
      const entries = outputs.map(async ({ name, port, dataType }) => [
        name,
        new ARRAYS[dataType](await context.readTensor(results[port])),
      ]);
      return Object.fromEntries(await Promise.all(entries));
    },
    destroy() {
      for (const each of [graph, ...Object.values(sources), ...Object.values(results)]) {
        each.destroy();
      }
      if (!given) context.destroy();
    },
  };
}
