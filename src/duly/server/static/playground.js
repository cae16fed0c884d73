const { csrf, model } = document.querySelector(".playground").dataset;
const hasModel = model !== undefined;
const [form, list, problem, working] = ["#ask", "#turns", "#problem", "#working"].map((id) => document.querySelector(id));
// Each turn is { prompt, run_id, answers: [{ receipt_id, context, text }] }. Across a reload the tab keeps only the ids.
let turns = [];
let busy = false;

class Refusal extends Error {}

async function post(path, fields = {}) {
  const response = await fetch(`playground/${path}`, { method: "POST", body: new URLSearchParams({ csrf, ...fields }) });
  if (response.ok) return response;
  if ([401, 403].includes(response.status)) throw new Refusal("Your session has ended. Reload the page to sign in again.");
  throw response.status < 500 ? new Refusal((await response.json()).detail) : new Error();
}

/** One thing at a time, with a sign that it is under way. Its error goes into `place`. */
const guarded = (work, place = problem) => async (event) => {
  event?.preventDefault();
  if (busy) return;
  busy = true;
  working.textContent = "Working…";
  place.textContent = "";
  await work().catch((error) => {
    place.textContent = error instanceof Refusal ? error.message : "The server could not be reached. Check that it is running, and try again.";
  });
  working.textContent = "";
  busy = false;
};

const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

function keepIds() {
  const ids = turns.slice(-10).map(({ run_id, answers }) => ({ run_id, receipts: answers.slice(-10).map((each) => each.receipt_id) }));
  sessionStorage.setItem("duly-turn-ids", JSON.stringify(ids));
}

async function restore() {
  const kept = JSON.parse(sessionStorage.getItem("duly-turn-ids") ?? "[]");
  const found = kept.length ? await (await post("turns", { ids: kept.flatMap((turn) => turn.receipts).join(" ") })).json() : [];
  turns = kept
    .map(({ run_id, receipts }) => ({ run_id, answers: found.filter((each) => receipts.includes(each.receipt_id)) }))
    .map((turn) => ({ ...turn, prompt: turn.answers[0]?.prompt }))
    .filter((turn) => turn.prompt);
  list.replaceChildren();
  turns.forEach(showTurn);
  keepIds();
}

function showAnswer(card, answer, earlier) {
  const view = fromTemplate("answer");
  const box = view.querySelector("pre");
  box.className = hasModel ? "answer" : "";
  if (hasModel) box.textContent = answer.text ?? "";
  for (const line of hasModel ? [] : (answer.context || "(Nothing remembered bears on this.)").split("\n")) {
    const isNew = earlier && line.startsWith("- ") && !earlier.context.includes(line);
    box.append(Object.assign(document.createElement(isNew ? "ins" : "span"), { textContent: `${line}\n` }));
  }
  view.querySelectorAll("duly-sources, duly-feedback").forEach((each) => each.setAttribute("receipt-id", answer.receipt_id));
  const answers = card.querySelector(".answers");
  answers.append(view);
  // The last two stand side by side. An older one goes, unless it still has a question for the user.
  for (const older of [...answers.children].slice(0, -2)) {
    if (!older.querySelector("duly-feedback").hasQuestion) older.remove();
  }
  const kind = hasModel ? "Answer" : "Context for the model";
  const titles = [...answers.querySelectorAll("h2")].reverse();
  titles.forEach((title, at) => (title.textContent = titles.length > 1 ? `${kind}, ${["after", "before"][at] ?? "earlier"}` : kind));
  return box;
}

function showTurn(turn) {
  const card = fromTemplate("turn");
  card.querySelector(".lead").textContent = turn.prompt;
  card.querySelector("duly-changes").setAttribute("run-id", turn.run_id);
  card.querySelector(".rerun").addEventListener("click", guarded(() => answer(turn, card), card.querySelector(".problem")));
  list.append(card);
  turn.answers.forEach((each, at) => showAnswer(card, each, turn.answers[at - 1]));
  return card;
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (pending + chunk.value).split("\n");
    pending = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function answer(turn, card) {
  const before = turns.slice(0, card ? turns.indexOf(turn) : undefined).slice(-6);
  const previous = before.flatMap((each, at) => [[`user_${at}`, each.prompt], [`assistant_${at}`, each.answers.at(-1).text ?? ""]]);
  const response = await post("ask", { prompt: turn.prompt, rerun: Boolean(card), ...Object.fromEntries(previous) });
  let box;
  for await (const { run_id, ...event } of eventsOf(response)) {
    if (!card) {
      turns.push(Object.assign(turn, { run_id }));
      card = showTurn(turn);
    }
    if (event.receipt_id) {
      turn.answers.push({ ...event, text: "" });
      box = showAnswer(card, turn.answers.at(-1), turn.answers.at(-2));
      keepIds();
      card.scrollIntoView();
    }
    if (event.text) box.textContent = turn.answers.at(-1).text += event.text;
    if (event.error) card.querySelector(".problem").textContent = `The model gave no full answer. ${event.error}`;
  }
}

async function send() {
  const turn = { prompt: form.prompt.value, answers: [] };
  if (!turn.prompt.trim()) return;
  form.prompt.value = "";
  try {
    await answer(turn);
  } finally {
    if (!turns.includes(turn)) form.prompt.value = `${turn.prompt} ${form.prompt.value}`.trim();
  }
}

Duly.configure({ getToken: async () => (await (await post("token")).json()).token });
form.addEventListener("submit", guarded(send));
document.querySelector("#samples").addEventListener("click", guarded(() => post("samples").then(() => document.querySelector("duly-memories").reload())));
for (const name of ["duly-erase", "duly-erase-elsewhere"]) document.addEventListener(name, () => restore().catch(() => list.replaceChildren()));
guarded(restore)();
