// This script sends a page's forms, and handles its dialogs and the buttons of its lab results.
// It gives the window the event "gateway-changed" after each change, so that a page can redraw itself.
// The gateway renders and escapes everything that is shown as HTML.
"use strict";

const GET_TIMEOUT_MS = 7000;
const POST_TIMEOUT_MS = 30000;
const NO_ANSWER = "The gateway did not answer. Check whether this arrived before sending it again.";
const find = (selector) => document.querySelector(selector);
const busyOutputs = new Set(); // those that wait for a reply
let afterLogin = null; // repeats the request that was refused for want of a login

// Send a GET, or with a body a POST. The path is relative, so that a proxy may serve the page under a prefix.
function request(path, body) {
  const headers = { "X-Plantgate-Page": "1", ...(body && { "Content-Type": "application/json" }) };
  const signal = AbortSignal.timeout(body ? POST_TIMEOUT_MS : GET_TIMEOUT_MS);
  return fetch(path, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body), signal });
}

function showMessage(output, text, kind = "") {
  output.className = kind;
  output.textContent = (kind ? "▲ " : "") + text;
}

// Post a body, and return the reply. If there is none to act on, show why in the output, and return null.
// `retry(path, body)` is called after a login, or when the user has answered the gateway's question.
async function post(path, body, output, retry) {
  if (busyOutputs.has(output)) return null;
  busyOutputs.add(output);
  output.form?.classList.add("busy"); // disabling its buttons would take the keyboard's focus away
  const response = await request(path, body).catch(() => null);
  const reply = await response?.json().catch(() => null);
  output.form?.classList.remove("busy");
  busyOutputs.delete(output);
  if (response?.ok && reply) return reply;
  if (!reply) {
    showMessage(output, NO_ANSWER, "bad");
  } else if (response.status === 401 && path !== "login") {
    askForLogin(reply.error, () => retry(path, body));
  } else if (reply.choice) {
    showQuestion(output, reply.error, reply.choice, retry);
  } else {
    showMessage(output, reply.error, "bad");
  }
  return null;
}

// Show the gateway's question, with a button that sends the request which it offers, and one that drops it.
function showQuestion(output, text, choice, retry) {
  showMessage(output, text, "uncertain question");
  const answers = output.appendChild(Object.assign(document.createElement("span"), { className: "buttons" }));
  const addAnswer = (label, action) => {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: label });
    button.addEventListener("click", () => {
      showMessage(output, "");
      output.form?.querySelector("[name=value]")?.focus();
      action();
    });
    return answers.appendChild(button);
  };
  addAnswer(choice.label, () => retry(choice.path, choice.body));
  addAnswer("No, go back", () => {}).focus(); // so that a second press of Enter agrees to nothing
}

function askForLogin(why = "", action = null) {
  afterLogin = action;
  showMessage(find("#login output"), why);
  find("#login").showModal();
}

async function logIn(form) {
  const credentials = Object.fromEntries(new FormData(form));
  form.elements.password.value = "";
  const reply = await post("login", credentials, form.querySelector("output"));
  if (!reply) return;
  if (reply.warning) alert(reply.warning);
  if (!form.closest("dialog")) return location.reload();
  const action = afterLogin;
  form.closest("dialog").close();
  dispatchEvent(new Event("gateway-changed"));
  action?.();
}

async function logOut() {
  await request("logout", {}).catch(() => null); // if that fails, the page goes on showing the login
  dispatchEvent(new Event("gateway-changed"));
}

// Send a change to the lab results. `form` is the one that was filled in, if there is one.
async function changeResult(path, body, form) {
  const message = find("#lab-message");
  const output = form?.querySelector("output") ?? message;
  const reply = await post(path, body, output, (path, body) => changeResult(path, body, form));
  if (!reply) return;
  form?.reset();
  form?.closest("dialog")?.close();
  showMessage(message, reply.message, ["held", "unlearned"].includes(reply.use) ? "uncertain" : "");
  dispatchEvent(new Event("gateway-changed"));
}

function openCorrection({ result, version, value, comment, title }) {
  const form = find("#correct form");
  Object.assign(form.dataset, { number: result, version });
  form.querySelector("h2").textContent = `Correct ${title}`;
  form.elements.value.defaultValue = value;
  form.elements.comment.defaultValue = comment.replace(/[\r\n]+/g, " "); // an input holds one line
  form.reset();
  showMessage(form.querySelector("output"), "");
  find("#correct").showModal();
}

// Send those of the dialog's fields that the user has changed, with the version of the result that the user saw.
function sendCorrection(action, names) {
  const form = find("#correct form");
  const changed = names.map((name) => form.elements[name]).filter((field) => field.value !== field.defaultValue);
  if (action === "correct" && !changed.length) return find("#correct").close();
  const body = Object.fromEntries(changed.map((field) => [field.name, field.value]));
  changeResult(`api/lab/${form.dataset.number}/${action}`, { ...body, version: form.dataset.version }, form);
}

addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches("#login-form")) logIn(form);
  else if (form.matches("#add")) changeResult(form.dataset.to, Object.fromEntries(new FormData(form)), form);
  else if (form.matches("#correct form")) sendCorrection("correct", ["value", "sampled_at", "comment"]);
  else return;
  event.preventDefault();
});

addEventListener("click", (event) => {
  const pressed = event.target;
  const row = pressed.closest("[data-result]")?.dataset;
  if (pressed.matches("[data-act=accept]")) changeResult(`api/lab/${row.result}/accept`, { version: row.version });
  else if (pressed.matches("[data-act=correct]")) openCorrection(row);
  else if (pressed.matches("[data-act=withdraw]")) sendCorrection("withdraw", ["comment"]);
  else if (pressed.matches("[data-close]")) pressed.closest("dialog").close();
  else if (pressed.matches("#log-in")) askForLogin();
  else if (pressed.matches("#log-out")) logOut();
});

// A question is about what the form held when it was sent, so an edit takes it back.
addEventListener("input", (event) => {
  const question = event.target.form?.querySelector("output.question");
  if (question) showMessage(question, "");
});

find("#login")?.addEventListener("close", () => {
  if (!find("#login").open) find("#login-form").reset();
});
