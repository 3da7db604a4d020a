const TOKENIZER = "./node_modules/@huggingface/tokenizers/dist/tokenizers.mjs";
const DOWNLOAD = "hf download Xenova/all-MiniLM-L6-v2 onnx/model.onnx tokenizer.json " +
  "tokenizer_config.json --local-dir model";
const COMPILE = "pycomp model/onnx/model.onnx --pipeline onnx-to-webnn -o out";

/** The promise's value, or an error whose `remedy` is the command that makes what is missing. */
const needing = (what, remedy, promise) =>
  promise.catch((cause) => {
    throw Object.assign(new Error(`${what} is missing. In this folder, run:`, { cause }), { remedy });
  });

const json = async (name) => (await fetch(new URL(`model/${name}`, import.meta.url))).json();

/** Gives a function from sentences to their unit vectors, and how many tokens each has. */
export async function loadEmbedder() {
  const files = Promise.all(["tokenizer.json", "tokenizer_config.json"].map(json));
  const [vocabulary, config] = await needing("The model", DOWNLOAD, files);
  const { Tokenizer } = await needing("The tokenizer", "npm install", import(TOKENIZER));
  const { load } = await needing("The compiled model", COMPILE, import("./out/model.mjs"));
  const [tokenizer, model] = [new Tokenizer(vocabulary, config), await load()];

  function tokenize(sentence) {
    const { ids } = tokenizer.encode(sentence);
    // The model has only so many positions. The last token marks the end, and stays.
    return [...ids.slice(0, -1).slice(0, config.model_max_length - 1), ids.at(-1)];
  }

  return async (sentences) => {
    const rows = sentences.map(tokenize);
    const length = Math.max(...rows.map((row) => row.length));
    const tensor = (element) => ({
      data: rows.flatMap((row) => Array.from({ length }, (_, at) => element(row, at))),
      shape: [rows.length, length],
    });
    const { last_hidden_state: states } = await model.run({
      input_ids: tensor((row, at) => row[at] ?? 0),
      attention_mask: tensor((row, at) => at < row.length),
      token_type_ids: tensor(() => 0),
    });

    const width = states.shape[2];
    return rows.map((row, index) => {
      const sum = new Float32Array(width);
      const own = states.data.subarray(index * length * width).subarray(0, row.length * width);
      own.forEach((value, at) => (sum[at % width] += value));
      const norm = Math.hypot(...sum);
      return { vector: sum.map((value) => value / norm), tokens: row.length };
    });
  };
}
