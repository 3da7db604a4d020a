/** A context with the model's weights. It frees whatever was made through it. */
class Device {
  #made = new Set();
  #close;
  /** For each of WEIGHTS its `descriptor`, and a `tensor` if graphs share it, or else `bytes`. */
  weights = [];

  constructor(context, close) {
    [this.context, this.#close] = [context, close];
  }

  async upload(file) {
    for (const { parts, shared } of WEIGHTS) {
      const stored = parts.map((place) => view(file, ...place));
      const { bytes, ...descriptor } = stored.length > 1 ? dequantize(...stored) : stored[0];
      if (shared) {
        const tensor = await this.tensor(descriptor, { readable: true, writable: true });
        this.context.writeTensor(tensor, bytes);
        this.weights.push({ descriptor, tensor });
      } else {
        this.weights.push({ descriptor, bytes: bytes.slice() }); // a view would hold on to the file
      }
    }
  }

  tensor({ dataType, shape }, usage) {
    return this.#own(this.context.createTensor({ dataType, shape, ...usage }));
  }

  graph(builder, outputs) {
    return this.#own(builder.build(outputs));
  }

  async #own(promise) {
    const made = await promise;
    this.#made.add(made);
    return made;
  }

  free(things) {
    for (const each of things) if (this.#made.delete(each)) each.destroy();
  }

  destroy() {
    this.free(this.#made);
    this.weights = [];
    this.#close();
  }
}

/** WebNN writes nothing in place, so each cache is two tensors that take turns. */
class Cache {
  #device;
  pasts = new Map();
  presents = new Map();

  constructor(device) {
    this.#device = device;
  }

  advance() {
    [this.pasts, this.presents] = [this.presents, this.pasts];
  }

  /** Have tensors of these descriptors. If `keepsRows`, they are longer, and start as the last. */
  async fit(descriptors, keepsRows) {
    const fits = ([name, { shape }]) => `${this.pasts.get(name)?.shape}` === `${shape}`;
    if ([...descriptors].every(fits)) return;
    const allocate = async () => {
      const entries = [...descriptors].map(async ([name, descriptor]) => [
        name,
        await this.#device.tensor(descriptor),
      ]);
      return new Map(await Promise.all(entries));
    };
    const [pasts, presents] = [await allocate(), await allocate()];
    if (keepsRows) await this.#copyInto(pasts);
    this.#device.free([...this.pasts.values(), ...this.presents.values()]);
    [this.pasts, this.presents] = [pasts, presents];
  }

  async #copyInto(longer) {
    const builder = new MLGraphBuilder(this.#device.context);
    const [sources, targets, padded] = [{}, {}, {}];
    [...this.pasts].forEach(([name, past], index) => {
      const [{ dataType, shape }, port] = [past, `cache${index}`];
      [sources[port], targets[port]] = [past, longer.get(name)];
      const more = shape.map((size, axis) => targets[port].shape[axis] - size);
      padded[port] = builder.pad(builder.input(port, { dataType, shape }), [0, 0, 0, 0], more);
    });
    const graph = await this.#device.graph(builder, padded);
    this.#device.context.dispatch(graph, sources, targets);
    this.#device.free([graph]);
  }
}

/** One of the module's functions of operators, built for some sizes. */
class Graph {
  #device;
  #graph;
  /** For each input's port, a function from the arguments of `dispatch` to its tensor. */
  #sources = {};
  /** The same for the outputs. */
  #targets = {};
  /** The inputs that JavaScript writes. */
  #written = [];
  /** The descriptors of the caches, by name. */
  caches = new Map();
  /** The tensors of what the function returns, by name. */
  results = new Map();

  /**
   * Shared weights are inputs, so that no graph has a copy of them. If it `ownsWeights` they are
   * constants, which a browser copies and arranges for its kernels.
   */
  static async build(device, addOperators, sizes, ownsWeights = false) {
    checkSizes(sizes);
    const self = new Graph();
    self.#device = device;
    const builder = new MLGraphBuilder(device.context);
    const [weights, outputs] = [new Map(), {}];
    for (const weight of device.weights.filter(({ tensor }) => tensor && ownsWeights)) {
      const bytes = await device.context.readTensor(weight.tensor);
      weights.set(weight, builder.constant(weight.descriptor, bytes));
    }
    const ports = self.#ports(builder, weights, outputs);
    for (const [name, operand] of addOperators(builder, sizes, ports)) {
      const tensor = await device.tensor(operand, { readable: true });
      self.results.set(name, tensor);
      ports.output(builder.reshape(operand, operand.shape), () => tensor); // no two may be one
    }
    self.#graph = await device.graph(builder, outputs);
    const allocations = self.#written.map(async (each) => {
      each.tensor = await device.tensor(each.descriptor, { writable: true });
    });
    await Promise.all(allocations);
    return self;
  }

  /** What the operators begin and end with. */
  #ports(builder, weights, outputs) {
    let count = 0;
    const input = (descriptor, source) => {
      this.#sources[`port${++count}`] = source;
      return builder.input(`port${count}`, descriptor);
    };
    const output = (operand, target) => {
      this.#targets[`port${++count}`] = target;
      return (outputs[`port${count}`] = operand);
    };
    const written = (descriptor, values) => {
      const entry = { descriptor, values };
      this.#written.push(entry);
      return input(descriptor, () => entry.tensor);
    };
    return {
      output,
      input: (name, descriptor) => written(descriptor, (arrays) => arrays.get(name)),
      actualSize: (size) => written({ dataType: "int32", shape: [1] }, (_, sizes) => [size(sizes)]),
      past: (name, descriptor) => {
        this.caches.set(name, descriptor);
        return input(descriptor, (cache) => cache.pasts.get(name));
      },
      present: (name, operand) => output(operand, (cache) => cache.presents.get(name)),
      kept: (name, descriptor) => input(descriptor, (_, kept) => kept.get(name)),
      weight: (index) => {
        const weight = this.#device.weights[index];
        const { descriptor, tensor, bytes } = weight;
        if (!weights.has(weight)) {
          const operand = tensor ? input(descriptor, () => tensor) : builder.constant(descriptor, bytes);
          weights.set(weight, operand);
        }
        return weights.get(weight);
      },
    };
  }

  /** `arrays` may be shorter than their ports, and `sizes` are the actual ones. */
  dispatch(arrays, sizes, cache, kept) {
    const { context } = this.#device;
    for (const entry of this.#written) {
      const values = entry.values(arrays, sizes);
      if (values === entry.last) continue;
      const { dataType, shape } = entry.descriptor;
      const padded = new ARRAYS[dataType](elementCount(shape));
      padded.set((entry.last = values));
      context.writeTensor(entry.tensor, padded);
    }
    const bound = (side) =>
      Object.fromEntries(Object.entries(side).map(([port, find]) => [port, find(cache, kept)]));
    context.dispatch(this.#graph, bound(this.#sources), bound(this.#targets));
  }

  destroy() {
    const tensors = this.#written.map(({ tensor }) => tensor);
    this.#device.free([this.#graph, ...tensors, ...this.results.values()]);
  }
}
