async ({ inputs, times }) => {
  const ort = await import("/dist/ort.webgpu.min.mjs");
  ort.env.wasm.wasmPaths = "/dist/";
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create("/model.onnx", {
    executionProviders: [{ name: "webnn", deviceType: "cpu" }],
    externalData: [{ path: "weights", data: "/weights" }],
  });

  const feeds = {};
  for (const { name, url, dtype, shape } of inputs) {
    const Elements = new ort.Tensor(dtype, []).data.constructor;
    const bytes = await (await fetch(url)).arrayBuffer();
    feeds[name] = new ort.Tensor(dtype, new Elements(bytes), shape);
  }

  const leastMilliseconds = 5; // as in compiler/run/browser.js, since the timer is coarse
  let results;
  let quickest = Infinity;
  for (let run = 0; run < times; run++) {
    const start = performance.now();
    let count = 0;
    do {
      results = await session.run(feeds);
      count++;
    } while (performance.now() - start < leastMilliseconds);
    quickest = Math.min(quickest, (performance.now() - start) / count);
  }

  const outputs = session.outputNames.map((name) => {
    const { buffer, byteOffset, byteLength } = results[name].data;
    return new Uint8Array(buffer, byteOffset, byteLength).toBase64();
  });
  await session.release();
  return [outputs, quickest / 1000];
}
