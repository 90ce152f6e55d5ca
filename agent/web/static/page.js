// Keeps the panels current, and sends the forms. The gateway draws and escapes everything that is shown as HTML.
"use strict";

const EVERY = 2000;
const LOST_AFTER = 7000;
const ADVICE_LASTS = 300000;
const find = (selector) => document.querySelector(selector);
const drawn = {};
let heard = Date.now();
let asked = 0;
let shown = 0;
let pressing = false;
let afterLogin = null;

function call(path, body) {
  const headers = { "X-Plantgate-Page": "1", ...(body && { "Content-Type": "application/json" }) };
  const signal = AbortSignal.timeout(body ? 30000 : LOST_AFTER);
  return fetch(path, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body), signal });
}

async function refresh() {
  const turn = ++asked;
  const began = Date.now();
  const response = await call("live" + location.search).catch(() => null);
  if (response?.status === 401) return location.reload();
  const reply = await response?.json().catch(() => null);
  if (!response?.ok || !reply || turn < shown) return;
  if (Object.keys(reply.panels).some((id) => !document.getElementById(id))) return location.reload();
  shown = turn;
  heard = began;
  for (const [id, html] of Object.entries(reply.panels)) {
    const panel = document.getElementById(id);
    // Replacing a button between its press and its release would lose the click.
    if (drawn[id] !== html && !(pressing && panel.matches(":active"))) panel.innerHTML = drawn[id] = html;
  }
  find("#user").textContent = reply.user ?? "";
  find("#log-in").hidden = Boolean(reply.user);
  find("#log-out").hidden = !reply.user;
  watch();
}

function watch() {
  const silence = Math.abs(Date.now() - heard);
  document.body.classList.toggle("lost", silence > LOST_AFTER);
  find("#lost").hidden = silence <= LOST_AFTER;
  const ago = silence < 120000 ? `${Math.round(silence / 1000)} s` : `${Math.round(silence / 60000)} min`;
  find("#lost span").textContent = `Last heard ${ago} ago.`;
}

async function poll() {
  try {
    await refresh();
  } finally {
    setTimeout(poll, EVERY);
  }
}

function say(output, text, kind = "") {
  output.className = kind;
  output.textContent = (kind ? "▲ " : "") + text;
}

async function send(path, body, form) {
  const output = form.querySelector("output");
  const buttons = form.querySelectorAll("button");
  for (const button of buttons) button.disabled = true;
  const response = await call(path, body).catch(() => null);
  const reply = await response?.json().catch(() => null);
  for (const button of buttons) button.disabled = false;
  if (!reply) return say(output, "The gateway did not answer. Check whether this arrived before sending it again.", "bad");
  if (response.status === 401 && path !== "login") {
    afterLogin = () => send(path, body, form);
    return find("#login").showModal();
  }
  if (!response.ok) return say(output, reply.error, "bad");
  if (reply.html) {
    output.className = "answered";
    output.innerHTML = reply.html;
    clearTimeout(output.expiry);
    output.expiry = setTimeout(() => say(output, ""), ADVICE_LASTS);
    return;
  }
  if (!find("main")) return location.reload();
  say(output, "");
  form.reset();
  form.closest("dialog")?.close();
  if (path === "login") afterLogin?.();
  else say(find("#said"), reply.message, reply.use === "held" || reply.use === "unlearned" ? "uncertain" : "");
  afterLogin = null;
  await refresh();
}

function act(action, { result, value, title }) {
  const form = find("#correct form");
  if (action === "accept") return send(`api/lab/${result}/accept`, {}, find("#add"));
  if (action === "withdraw") return send(`api/lab/${result}/withdraw`, { comment: form.elements.comment.value }, form);
  form.reset();
  say(form.querySelector("output"), "");
  Object.assign(form.dataset, { result, to: `api/lab/${result}/correct` });
  form.querySelector("h2").textContent = `Correct ${title}`;
  form.elements.value.value = value;
  find("#correct").showModal();
}

addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const body = Object.fromEntries(new FormData(form));
  const tags = [...form.querySelectorAll("[data-tag]")].filter((field) => field.value.trim());
  const named = (field) => field.dataset.tag || form.querySelector("select").value;
  if (form.id === "whatif") body.settings = Object.fromEntries(tags.map((field) => [named(field), field.value]));
  send(form.dataset.to, body, form);
});

addEventListener("click", (event) => {
  const pressed = event.target;
  if (pressed.matches("[data-span]")) {
    event.preventDefault();
    history.replaceState(null, "", pressed.href);
    refresh();
  } else if (pressed.matches("[data-act]")) {
    act(pressed.dataset.act, pressed.closest("[data-result]").dataset);
  } else if (pressed.matches("[data-close]")) {
    pressed.closest("dialog").close();
  } else if (pressed.matches("#log-in")) {
    afterLogin = null;
    find("#login").showModal();
  } else if (pressed.matches("#log-out")) {
    call("logout", {}).then(refresh, watch);
  }
});

if (find("main")) {
  addEventListener("pointerdown", () => (pressing = true));
  for (const kind of ["pointerup", "pointercancel"]) addEventListener(kind, () => (pressing = false));
  document.addEventListener("visibilitychange", () => document.hidden || (watch(), refresh()));
  setInterval(watch, 500);
  poll();
}
