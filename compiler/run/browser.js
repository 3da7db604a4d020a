async ([base, inputs, outputs, runs]) => {
  const download = async (name) => (await fetch(`${base}/${name}`)).arrayBuffer();
  const context = await navigator.ml.createContext({ deviceType: "cpu" });
  const allocate = async (ports, usage) => {
    const entries = ports.map(async ({ port, dtype, shape }) => [
      port,
      await context.createTensor({ dataType: dtype, shape, ...usage }),
    ]);
    return Object.fromEntries(await Promise.all(entries));
  };

  const { buildGraph } = await import(`${base}/model.mjs`);
  const graph = await buildGraph(context, await download("model.weights"));
  const fed = await allocate(inputs, { writable: true });
  const read = await allocate(outputs, { readable: true });
  const data = await Promise.all(inputs.map((_, index) => download(`input${index}.bin`)));

  let results;
  let quickest = Infinity;
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    inputs.forEach(({ port }, index) => context.writeTensor(fed[port], data[index]));
    context.dispatch(graph, fed, read);
    results = await Promise.all(outputs.map(({ port }) => context.readTensor(read[port])));
    quickest = Math.min(quickest, performance.now() - start);
  }
  context.destroy();

  for (const [index, body] of results.entries()) {
    await fetch(`${base}/output${index}.bin`, { method: "PUT", body });
  }
  return quickest / 1000;
}
