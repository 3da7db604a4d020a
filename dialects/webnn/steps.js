/** A smaller graph for prompts would be no quicker: reading the weights takes most of its time. */
const LEAST_ROWS = 32;
const FIXED_COUNT = typeof DECODING.count === "number" ? DECODING.count : null;

const sizesAt = (text, count, total) => ({
  ...text.given.sizes,
  ...(FIXED_COUNT ? {} : { [DECODING.count]: count }),
  [DECODING.total]: total,
});

/** How to cut a step's tokens: each piece follows `old` ones, and is padded to a graph's `rows`. */
function piecesOf(text, chunk) {
  const most = FIXED_COUNT ?? (DECODING.causal ? chunk : Infinity);
  const pieces = [];
  for (let old = text.old; old < text.total; old += most) {
    const count = Math.min(most, text.total - old);
    const rounded = count === 1 ? 1 : Math.max(LEAST_ROWS, 2 ** Math.ceil(Math.log2(count)));
    pieces.push({ old, count, rows: Math.min(rounded, most, maxTokens - old) });
  }
  return pieces;
}

/** A checked copy of the arguments of `step`, with the mask and positions that they leave out. */
function readStep(ids, values, old, given) {
  if (!Array.isArray(ids) && !ArrayBuffer.isView(ids)) {
    throw new TypeError("step takes an array of token ids. For one token, write step([id]).");
  }
  const [count, total] = [ids.length, old + ids.length];
  if (!count) throw new RangeError("step needs at least one token.");
  if (count % (FIXED_COUNT ?? 1)) {
    throw new RangeError(`The model takes ${FIXED_COUNT} tokens at a time, not ${count}.`);
  }
  if (total > maxTokens) {
    throw new RangeError(
      `The model has positions for ${maxTokens} tokens, and this step would make ${total}. ` +
        "Call reset, and go on with a shorter text.",
    );
  }
  const made = (name, length, element) => {
    const port = inputs.find((each) => each.name === name);
    const own = port && (values[name]?.data ?? values[name]);
    if (own) return toArray(own, { ...port, shape: [length] }).slice();
    return Array.from({ length }, (_, index) => element(index));
  };
  const positions = made(DECODING.positions, count, (index) => old + index);
  const text = {
    old,
    total,
    ids: indices(ids, "token id", DECODING.vocabulary),
    positions: indices(positions, "position", maxTokens),
    mask: made(DECODING.mask, total, () => 1),
    given: readOthers(values, old ? given : null),
  };
  checkLeastSizes(sizesAt(text, count, total));
  return text;
}

function indices(values, what, end) {
  return Array.from(values, (value) => {
    const index = typeof value === "bigint" ? Number(value) : value;
    if (Number.isInteger(index) && index >= 0 && index < end) return index;
    throw new RangeError(`A ${what} must be a whole number from 0 to ${end - 1}, not ${value}.`);
  });
}

/** The inputs that have no role. After a text's first step, those `before` it stand in. */
function readOthers(values, before) {
  const names = inputs.filter(({ role }) => role !== "ids").map(({ name }) => name);
  const unknown = Object.keys(values).find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw new TypeError(`Besides the ids, step takes [${names.join(", ")}], not "${unknown}".`);
  }
  const others = inputs.filter(({ role, port }) => !role && port !== null);
  const own = Object.fromEntries(others.map(({ name }) => [name, values[name]]));
  const [sizes, arrays] = [before?.sizes ?? sizesOf(own), new Map(before?.arrays)];
  for (const input of others) {
    const { name } = input;
    if (!own[name] && before) continue;
    const shape = input.shape.map((size) => (typeof size === "string" ? sizes[size] : size));
    if (!own[name] || shape.includes(undefined)) {
      const wanted = `{ "${name}": { data, shape: [${input.shape.join(", ")}] } }`;
      throw new TypeError(`The first step of a text needs an input: step(ids, ${wanted}).`);
    }
    arrays.set(name, toArray(own[name].data ?? own[name], { ...input, shape }).slice());
  }
  return { sizes, arrays };
}
