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
