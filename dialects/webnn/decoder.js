const MOST_PROMPT_GRAPHS = 4;
/** A new text keeps the last one's cache and graphs, unless they are this many times too large. */
const MOST_WASTE = 4;

/**
 * Fetch the weights. `step(ids)` appends tokens to the text, and gives the logits of the next one.
 * The options are in the declarations beside this module.
 */
export async function loadDecoder({ capacity = 512, chunk = 256, shareWeights, ...options } = {}) {
  for (const [name, value] of Object.entries({ capacity, chunk })) {
    if (!Number.isSafeInteger(value) || value < 1) {
      throw new RangeError(`The option ${name} must be a whole number from 1 on, not ${value}.`);
    }
  }
  const { context, weights, close } = await open(options);
  const device = new Device(context, close);
  try {
    await device.upload(weights);
  } catch (error) {
    device.destroy();
    throw error;
  }
  return new Decoder(device, { capacity, chunk, shareWeights });
}

class Decoder {
  #device;
  #options;
  #cache;
  /** By their number of rows, the oldest first. All are for the cache's capacity. */
  #graphs = new Map();
  /** The graph whose outputs all steps of a text read, such as an encoder's keys. */
  #keeper;
  /** The inputs that the user gave for this text, and the sizes that they have. */
  #given = { arrays: new Map(), sizes: {} };
  #length = 0;
  #capacity = 0;
  #isBusy = false;
  #isDestroyed = false;

  constructor(device, options) {
    [this.#device, this.#options, this.#cache] = [device, options, new Cache(device)];
  }

  get length() {
    return this.#length;
  }

  async step(ids, values = {}) {
    this.#checkIdle("step");
    const text = readStep(ids, values, this.#length, this.#given);
    const pieces = piecesOf(text, this.#options.chunk);
    this.#isBusy = true;
    try {
      await this.#prepare(text, pieces);
      let logits;
      for (const piece of pieces) {
        logits = await this.#run(text, piece);
        if (this.#isDestroyed) throw new Error("The decoder has been destroyed.");
      }
      this.#length = text.total; // only now, so that a step that fails has added nothing
      return logits instanceof Float32Array ? logits : Float32Array.from(logits);
    } finally {
      this.#isBusy = false;
      if (this.#isDestroyed) this.#device.destroy();
    }
  }

  reset() {
    this.#checkIdle("reset");
    this.#length = 0;
  }

  destroy() {
    this.#isDestroyed = true;
    if (!this.#isBusy) this.#device.destroy();
  }

  #checkIdle(method) {
    if (this.#isDestroyed) throw new Error("The decoder has been destroyed.");
    if (this.#isBusy) throw new Error(`Await the last step before you call ${method}.`);
  }

  /** Choose the capacity, drop the graphs that do not fit the text, and compute what is kept. */
  async #prepare(text, pieces) {
    const { old, rows } = pieces.at(-1);
    let capacity = this.#options.capacity;
    while (capacity < Math.max(old, 1) + rows) capacity *= 2;
    capacity = Math.min(capacity, maxTokens);
    const isWasteful = !text.old && this.#capacity > MOST_WASTE * capacity;
    const isResized = JSON.stringify(text.given.sizes) !== JSON.stringify(this.#given.sizes);
    if (capacity > this.#capacity || isWasteful || isResized) {
      for (const graph of this.#graphs.values()) graph.destroy();
      this.#graphs.clear();
      this.#capacity = capacity;
    }
    if (isResized) {
      this.#keeper?.destroy();
      this.#keeper = null;
    }
    this.#given = text.given;
    if (!text.old && keptOperators) {
      const sizes = sizesAt(text, rows, capacity);
      this.#keeper ??= await Graph.build(this.#device, keptOperators, sizes);
      this.#keeper.dispatch(text.given.arrays, sizes);
    }
  }

  async #run(text, { old, count, rows }) {
    const graph = await this.#graphFor(text, rows);
    await this.#cache.fit(graph.caches, old > 0);
    const [from, to] = [old - text.old, old - text.old + count];
    const arrays = new Map(text.given.arrays)
      .set(DECODING.ids, text.ids.slice(from, to))
      .set(DECODING.positions, text.positions.slice(from, to))
      .set(DECODING.mask, text.mask.slice(0, old + count));
    graph.dispatch(arrays, sizesAt(text, count, old + count), this.#cache, this.#keeper?.results);
    this.#cache.advance();
    const [logits] = graph.results.values();
    return new ARRAYS[logits.dataType](await this.#device.context.readTensor(logits));
  }

  async #graphFor(text, rows) {
    const tokenRows = FIXED_COUNT ?? 1;
    const ownsWeights = rows === tokenRows && !this.#options.shareWeights;
    const sizes = sizesAt(text, rows, this.#capacity);
    const graph =
      this.#graphs.get(rows) ?? (await Graph.build(this.#device, operators, sizes, ownsWeights));
    this.#graphs.delete(rows);
    this.#graphs.set(rows, graph);
    const forPrompts = [...this.#graphs.keys()].filter((each) => each !== tokenRows);
    for (const oldest of forPrompts.slice(0, -MOST_PROMPT_GRAPHS)) {
      this.#graphs.get(oldest).destroy();
      this.#graphs.delete(oldest);
    }
    return graph;
  }
}
