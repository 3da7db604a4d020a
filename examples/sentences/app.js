import { loadEmbedder } from "./embed.js";

const [form, query, others, status, remedy, ranking] =
  ["form", "input", "textarea", "#status", "#remedy", "ol"].map((s) => document.querySelector(s));

const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

function row({ sentence, likeness }) {
  const item = document.querySelector("template").content.cloneNode(true);
  item.querySelector("meter").value = likeness;
  item.querySelector("output").value = likeness.toFixed(3);
  item.querySelector("span").textContent = sentence;
  return item;
}

async function compare(embed) {
  const sentences = others.value.split("\n").filter((line) => line.trim());
  const start = performance.now();
  const [asked, ...rest] = await embed([query.value, ...sentences]);
  const scored = sentences.map((sentence, index) => ({
    sentence,
    likeness: dot(asked.vector, rest[index].vector),
  }));
  ranking.replaceChildren(...scored.sort((a, b) => b.likeness - a.likeness).map(row));
  const time = Math.round(performance.now() - start);
  status.textContent = `Your sentence has ${asked.tokens} tokens. Embedding all took ${time} ms.`;
}

function complain(error) {
  status.textContent = error.message;
  remedy.textContent = error.remedy ?? "";
}

try {
  const embed = await loadEmbedder();
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    compare(embed).catch(complain);
  });
  form.querySelector("button").disabled = false;
  await compare(embed);
} catch (error) {
  complain(error);
}
