/** The named sizes, read off the inputs' shapes. An input that is never read only fills gaps. */
function sizesOf(values) {
  const sizes = new Map();
  for (const { name, port, shape, onnxShape = shape } of inputs.toSorted(
    (a, b) => (a.port === null) - (b.port === null),
  )) {
    const given = values[name]?.shape;
    if (!given) continue;
    onnxShape.forEach((size, axis) => {
      if (typeof size === "string" && !sizes.has(size)) sizes.set(size, given[axis]);
    });
    const wanted = onnxShape.map((size) => sizes.get(size) ?? size);
    const matters = (size) => port !== null || Object.hasOwn(leastSizes, size);
    const fits = (size, axis) => !matters(size) || wanted[axis] === given[axis];
    if (given.length !== wanted.length || !onnxShape.every(fits)) {
      throw new RangeError(
        `The input "${name}" must have the shape [${onnxShape}], here [${wanted}], not [${given}].`,
      );
    }
  }
  return Object.fromEntries(sizes);
}

function checkLeastSizes(sizes) {
  for (const [name, least] of Object.entries(leastSizes)) {
    const size = sizes?.[name];
    if (!Number.isSafeInteger(size)) {
      const input = inputs.find(({ shape, onnxShape = shape }) => onnxShape.includes(name));
      throw new TypeError(
        `The size "${name}" must be a whole number, not ${size}. ` +
          `It is read from the input "${input.name}", given as { data, shape }.`,
      );
    }
    if (size < least) {
      throw new RangeError(`The size "${name}" must be at least ${least}, not ${size}.`);
    }
  }
}

function checkSizes(sizes) {
  checkLeastSizes(sizes);
  for (const [node, holds] of demands(sizes)) {
    if (!holds) {
      throw new RangeError(`At the sizes ${JSON.stringify(sizes)}, ${node} gets an empty tensor.`);
    }
  }
}

const floorDiv = (a, b) => (b === 0 ? 0 : Math.floor(a / b));

const withoutEmpty = (operands) =>
  Object.fromEntries(Object.entries(operands).filter(([, operand]) => operand));

function numbers(dataType, shape, values) {
  const bytes = ARRAYS[dataType].from(values, dataType.endsWith("64") ? BigInt : Number);
  return { dataType, shape, bytes };
}

function progression(dataType, count, start, step) {
  const values = Array.from({ length: count }, (_, index) => start + index * step);
  return numbers(dataType, [count], values);
}
