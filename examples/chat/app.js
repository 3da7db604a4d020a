import { loadChat } from "./chat.js";

const [form, question, send, stop, clear, status, remedy, log] =
  ["form", "input", "#send", "#stop", "#clear", "#status", "#remedy", "ol"]
    .map((selector) => document.querySelector(selector));
const temperature = Number(new URLSearchParams(location.search).get("temperature") ?? 0.2);

let messages = [];
let isAnswering = false;

function setAnswering(value) {
  isAnswering = value;
  send.disabled = clear.disabled = value;
  stop.disabled = !value;
  log.ariaBusy = value;
}

function show(role, text) {
  const item = Object.assign(document.createElement("li"), { className: role, textContent: text });
  log.append(item);
  item.scrollIntoView();
  return item;
}

async function ask(answerTo, content) {
  const asked = [...messages, { role: "user", content }];
  const [bubble, reply] = [show("user", content), show("assistant", "")];
  status.textContent = "Reading…";
  let start;
  try {
    for await (const { text, tokens } of answerTo(asked)) {
      reply.textContent = text;
      reply.scrollIntoView(false);
      start ??= performance.now();
      const speed = (1000 * (tokens - 1)) / (performance.now() - start);
      status.textContent = tokens > 1 ? `${tokens} tokens, ${speed.toFixed(1)} a second` : "1 token";
      if (!isAnswering) break;
    }
    if (start === undefined) status.textContent = "The model had nothing to say.";
    messages = [...asked, { role: "assistant", content: reply.textContent }];
  } catch (error) {
    bubble.remove();
    reply.remove();
    question.value ||= content;
    throw error;
  }
}

function complain(error) {
  status.textContent = error.message;
  remedy.textContent = error.remedy ?? "";
}

try {
  const answerTo = await loadChat(temperature);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const content = question.value.trim();
    if (!content) return;
    question.value = "";
    setAnswering(true);
    await ask(answerTo, content).catch(complain);
    setAnswering(false);
    question.focus();
  });
  stop.addEventListener("click", () => (isAnswering = false));
  clear.addEventListener("click", () => {
    messages = [];
    log.replaceChildren();
    status.textContent = "Ready.";
  });
  setAnswering(false);
  status.textContent = "Ready.";
} catch (error) {
  complain(error);
}
