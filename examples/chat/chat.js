const TOKENIZER = "./node_modules/@huggingface/tokenizers/dist/tokenizers.mjs";
const JINJA = "./node_modules/@huggingface/jinja/dist/index.js";
const COMPILE = "python chat.py --target webnn";
const LONGEST_ANSWER = 512;

/** The promise's value, or an error whose `remedy` is the command that makes what is missing. */
const needing = (what, remedy, promise) =>
  promise.catch((cause) => {
    throw Object.assign(new Error(`${what} is missing. In this folder, run:`, { cause }), { remedy });
  });

const json = async (name) => (await fetch(new URL(`out/${name}.json`, import.meta.url))).json();

/** A token drawn from softmax(logits / temperature): with this noise, the largest is one. */
function sample(logits, temperature) {
  const noisy = logits.map((logit) => logit - temperature * Math.log(-Math.log(Math.random())));
  return noisy.reduce((best, value, index) => (value > noisy[best] ? index : best), 0);
}

/** Gives a generator of the answer to some messages, as `{ text, tokens }` so far. */
export async function loadChat(temperature) {
  const files = ["tokenizer", "tokenizer_config", "generation_config"].map(json);
  const compiled = Promise.all([import("./out/model.mjs"), ...files]);
  const [model, vocabulary, config, generation] = await needing("The model", COMPILE, compiled);
  const libraries = Promise.all([import(TOKENIZER), import(JINJA)]);
  const [{ Tokenizer }, { Template }] = await needing("The tokenizer", "npm install", libraries);

  const tokenizer = new Tokenizer(vocabulary, config);
  const template = new Template(config.chat_template);
  const ends = [generation.eos_token_id].flat();
  const room = Math.min(model.maxTokens, config.model_max_length ?? Infinity);
  const decoder = await model.loadDecoder();
  await decoder.step([0]); // builds the graph for single tokens, so that no answer waits for it
  let read = [0];

  return async function* (messages) {
    const text = template.render({ ...config, messages, add_generation_prompt: true });
    const prompt = tokenizer.encode(text, { add_special_tokens: false }).ids;
    if (prompt.length >= room) {
      throw new Error(`The model reads ${room} tokens at most, and this chat has ${prompt.length}.`);
    }
    // What the decoder has read of this chat is not read again.
    if (read.length >= prompt.length || read.some((id, index) => id !== prompt[index])) {
      decoder.reset();
      read = [];
    }
    const answer = [];
    let unread = prompt.slice(read.length);
    while (answer.length < Math.min(LONGEST_ANSWER, room - prompt.length)) {
      const token = sample(await decoder.step(unread), temperature);
      read = read.concat(unread);
      if (ends.includes(token)) return;
      answer.push(token);
      unread = [token];
      yield { text: tokenizer.decode(answer), tokens: answer.length };
    }
  };
}
