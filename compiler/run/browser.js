async ([base, names, sizes, runs]) => {
  const download = async (name) => (await fetch(`${base}/${name}`)).arrayBuffer();
  const context = await navigator.ml.createContext({ deviceType: "cpu" });
  const allocate = async (ports, usage) => {
    const entries = ports.map(async ({ port, dataType, shape }) => [
      port,
      await context.createTensor({ dataType, shape, ...usage }),
    ]);
    return Object.fromEntries(await Promise.all(entries));
  };

  const module = await import(`${base}/model.mjs`);
  const all = module.portsFor?.(sizes) ?? module;
  const isEverFilled = (_, index) => module.outputs[index].port !== null;
  const ports = { inputs: all.inputs, outputs: all.outputs.filter(isEverFilled) };
  const [inputs, outputs] = [ports.inputs, ports.outputs].map((side) =>
    side.filter(({ port }) => port !== null),
  );
  const graph = await module.buildGraph(context, await download("model.weights"), sizes);
  const fed = await allocate(inputs, { writable: true });
  const read = await allocate(outputs, { readable: true });
  const data = await Promise.all(inputs.map(({ port }) => download(`input${names.indexOf(port)}.bin`)));

  // The timer ticks every 0.1 ms, so a fast model is timed over several runs.
  const leastMilliseconds = runs > 1 ? 5 : 0;
  let results;
  let quickest = Infinity;
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    let count = 0;
    do {
      inputs.forEach(({ port }, index) => context.writeTensor(fed[port], data[index]));
      context.dispatch(graph, fed, read);
      results = await Promise.all(outputs.map(({ port }) => context.readTensor(read[port])));
      count++;
    } while (performance.now() - start < leastMilliseconds);
    quickest = Math.min(quickest, (performance.now() - start) / count);
  }
  context.destroy();

  for (const [index, body] of results.entries()) {
    await fetch(`${base}/output${ports.outputs.indexOf(outputs[index])}.bin`, { method: "PUT", body });
  }
  return [quickest / 1000, ports.outputs.map(({ shape }) => shape)];
}
