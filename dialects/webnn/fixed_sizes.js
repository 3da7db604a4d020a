/**
 * Fetch the weights and build the graph. `run` takes and gives flat arrays, by the model's names.
 * `weights` is a URL or an ArrayBuffer, by default the file beside this module. Other options,
 * such as `deviceType`, go to `createContext`, unless you bring your own `context`.
 */
export async function load(options = {}) {
  const { context, weights, close } = await open(options);
  const session = await bind(context, await buildGraph(context, weights), { inputs, outputs });
  return {
    run: session.run,
    destroy() {
      session.destroy();
      close();
    },
  };
}
