/** dequantizeLinear of a weight, once. As an operator it would run on every inference. */
function dequantize(input, scale, zeroPoint) {
  const [codes, scales, zeros] = [input, scale, zeroPoint].map(elements);
  const [sizes, blocks] = [input, scale].map(({ shape }) => [1, ...shape]);
  const values = new ARRAYS[scale.dataType](codes.length);
  let next = 0;
  const fill = (axis, outerBlock) => {
    const [count, isLast] = [blocks[axis], axis === sizes.length - 1];
    const blockSize = sizes[axis] / count;
    for (let block = outerBlock * count; block < (outerBlock + 1) * count; block++) {
      for (let index = 0; index < blockSize; index++) {
        if (isLast) values[next] = (codes[next++] - zeros[block]) * scales[block];
        else fill(axis + 1, block);
      }
    }
  };
  fill(0, 0);
  return { dataType: scale.dataType, shape: input.shape, bytes: values };
}

function elements({ dataType, shape, bytes }) {
  const count = elementCount(shape);
  if (!dataType.endsWith("int4")) {
    return new ARRAYS[dataType](bytes.buffer, bytes.byteOffset, count);
  }
  const sign = dataType === "int4" ? 8 : 0;
  const nibbles = new Int8Array(count);
  for (let index = 0; index < count; index++) {
    nibbles[index] = (((bytes[index >> 1] >> (4 * (index & 1))) & 15) ^ sign) - sign;
  }
  return nibbles;
}
