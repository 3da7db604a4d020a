async (base) => {
  const { loadDecoder } = await import(`${base}/model.mjs`);
  const weights = `${base}/model.weights`;
  const decoder = await loadDecoder({ deviceType: "cpu", weights });

  async function download({ dtype, shape }, index) {
    const response = await fetch(`${base}/input${index}.bin`, { cache: "no-store" });
    const Type = globalThis[`${dtype[0].toUpperCase()}${dtype.slice(1)}Array`];
    return { data: new Type(await response.arrayBuffer()), shape };
  }

  return {
    async step(ports) {
      const tensors = await Promise.all(ports.map(download));
      const at = ports.findIndex(({ role }) => role === "ids");
      const others = ports.map(({ name }, index) => [name, tensors[index]]).toSpliced(at, 1);
      const body = await decoder.step(tensors[at].data, Object.fromEntries(others));
      await fetch(`${base}/output0.bin`, { method: "PUT", body });
    },
    destroy: () => decoder.destroy(),
  };
}
