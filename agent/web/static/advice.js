// This script asks for a what-if or for advice, and withdraws an answer once it is old or its grounds have changed.
"use strict";

const ADVICE_SHOWN_MS = 300000;
const WITHDRAWN = "This answer is withdrawn, as the lab results, the estimate or the alarms have changed. Ask again.";
const shownAnswers = new Map(); // for each output that shows an answer: its grounds, and the timer that clears it

// Read what an answer would now rest on, which the panel of the present estimate carries.
function presentGrounds() {
  return JSON.parse(find("[data-grounds]").dataset.grounds);
}

function clearAnswer(output, text = "") {
  clearTimeout(shownAnswers.get(output)?.timer);
  shownAnswers.delete(output);
  showMessage(output, text, text && "uncertain");
}

function withdrawOutdatedAnswers() {
  for (const [output, { grounds }] of shownAnswers) {
    const now = presentGrounds();
    const hasMoved = now.estimate < grounds.lower || now.estimate > grounds.upper;
    if (now.digest !== grounds.digest || hasMoved) clearAnswer(output, WITHDRAWN);
  }
}

async function askAdvice(path, body, output) {
  const grounds = presentGrounds();
  clearAnswer(output);
  const reply = await post(path, body, output, (path, body) => askAdvice(path, body, output));
  if (!reply) return;
  output.className = "answered";
  output.innerHTML = reply.html;
  shownAnswers.set(output, { grounds, timer: setTimeout(() => clearAnswer(output), ADVICE_SHOWN_MS) });
  withdrawOutdatedAnswers();
}

addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("#whatif, #advise")) return;
  event.preventDefault();
  const body = Object.fromEntries(new FormData(form));
  if (form.matches("#whatif")) {
    const filled = [...form.querySelectorAll("[data-tag]")].filter((field) => field.value.trim());
    const tagOf = (field) => field.dataset.tag || form.querySelector("select").value;
    body.settings = Object.fromEntries(filled.map((field) => [tagOf(field), field.value]));
  }
  askAdvice(form.dataset.to, body, form.querySelector("output"));
});

addEventListener("panels-drawn", withdrawOutdatedAnswers);
