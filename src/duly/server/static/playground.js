const { csrf, model } = document.querySelector(".playground").dataset;
const hasModel = model !== undefined;
const form = document.querySelector("#ask");
const problem = document.querySelector("#problem");
// Each turn is { prompt, answers: [{ receipt_id, context, text }] }. The tab keeps them across a reload.
const turns = JSON.parse(sessionStorage.getItem("duly-turns") ?? "[]");

async function post(path, fields = {}) {
  const response = await fetch(`playground/${path}`, { method: "POST", body: new URLSearchParams({ csrf, ...fields }) });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

const guarded = (work) => async (event) => {
  event.preventDefault();
  const button = event.submitter ?? event.currentTarget;
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  problem.textContent = "";
  await work().catch((error) => (problem.textContent = error.message));
  button.ariaDisabled = null;
};

const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const refreshMemories = () => document.querySelector("duly-memories").reload();

function showAnswer(card, answer, earlier) {
  const view = fromTemplate("answer");
  const box = view.querySelector("pre");
  box.className = hasModel ? "answer" : "";
  if (hasModel) box.textContent = answer.text;
  for (const line of hasModel ? [] : (answer.context || "(Nothing is remembered yet.)").split("\n")) {
    const isNew = earlier && line.startsWith("- ") && !earlier.context.includes(line);
    box.append(Object.assign(document.createElement(isNew ? "ins" : "span"), { textContent: `${line}\n` }));
  }
  view.querySelectorAll("duly-sources, duly-feedback").forEach((each) => each.setAttribute("receipt-id", answer.receipt_id));
  const answers = card.querySelector(".answers");
  answers.append(view);
  if (answers.children.length > 2) answers.firstElementChild.remove();
  const kind = hasModel ? "Answer" : "Context for the model";
  const titles = answers.children.length > 1 ? [`${kind}, before`, `${kind}, after`] : [kind];
  answers.querySelectorAll("h2").forEach((title, at) => (title.textContent = titles[at]));
  return box;
}

function showTurn(turn) {
  const card = fromTemplate("turn");
  card.querySelector(".lead").textContent = turn.prompt;
  card.querySelector(".rerun").addEventListener("click", guarded(() => answer(turn, card)));
  turn.answers.forEach((each, at) => showAnswer(card, each, turn.answers[at - 1]));
  document.querySelector("#turns").append(card);
  return card;
}

async function answer(turn, card) {
  const before = turns.slice(0, card ? turns.indexOf(turn) : undefined).filter((each) => each.answers.at(-1).text).slice(-2);
  const previous = before.flatMap((each) => [each.prompt, each.answers.at(-1).text]).map((text, at) => [`previous_${at}`, text]);
  const response = await post("ask", { prompt: turn.prompt, rerun: Boolean(card), ...Object.fromEntries(previous) });
  if (!card) {
    turns.push(turn);
    card = showTurn(turn);
    form.reset();
  }
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let box, pending = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (pending + chunk.value).split("\n");
    pending = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.receipt_id) {
        turn.answers = [...turn.answers.slice(-1), { ...event, text: "" }];
        box = showAnswer(card, turn.answers.at(-1), turn.answers.at(-2));
      }
      if (event.text) box.textContent = turn.answers.at(-1).text += event.text;
      if (event.error) problem.textContent = event.error;
    }
  }
  sessionStorage.setItem("duly-turns", JSON.stringify(turns.slice(-10)));
  setTimeout(refreshMemories, 500); // The message may have taught it something.
}

Duly.configure({ getToken: async () => (await (await post("token")).json()).token });
turns.forEach(showTurn);
form.addEventListener("submit", guarded(() => answer({ prompt: form.prompt.value, answers: [] })));
document.querySelector("#samples").addEventListener("click", guarded(() => post("samples").then(refreshMemories)));
document.addEventListener("duly-erase", () => {
  turns.length = 0;
  sessionStorage.removeItem("duly-turns");
  document.querySelector("#turns").replaceChildren();
});
