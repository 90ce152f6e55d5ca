// This script keeps the page's panels current. It needs forms.js and redraw.js.
// It gives the window the event "panels-drawn" after each reply.
"use strict";

const POLL_MS = 2000;
const LOST_AFTER_MS = 7000;
const panelHtml = {}; // the HTML now in each panel, by its id
let edition = null; // of the page around the panels, as the first reply gave it
let lastReplyAt = Date.now();
let lastRequestNumber = 0;
let shownRequestNumber = 0;
let pointerIsDown = false;

// Fetch the panels, and replace those that have changed. A reply that a later one has overtaken is dropped.
async function refresh() {
  const requestNumber = ++lastRequestNumber;
  const began = Date.now();
  const response = await request("live" + location.search).catch(() => null);
  if (response?.status === 401) return location.reload();
  const reply = await response?.json().catch(() => null);
  if (!response?.ok || !reply || requestNumber < shownRequestNumber) return;
  edition ??= reply.edition;
  const lacksPanel = Object.keys(reply.panels).some((id) => !document.getElementById(id));
  if (lacksPanel || reply.edition !== edition) return location.reload();
  shownRequestNumber = requestNumber;
  lastReplyAt = began;
  for (const [id, html] of Object.entries(reply.panels)) {
    const panel = document.getElementById(id);
    // Replacing a button between its press and its release would lose the click.
    if (panelHtml[id] !== html && !(pointerIsDown && panel.matches(":active"))) {
      panelHtml[id] = html;
      redraw(panel, html);
    }
  }
  find("#user").textContent = reply.user ?? "";
  find("#log-in").hidden = reply.may_change;
  find("#log-out").hidden = !reply.user;
  showConnection();
  dispatchEvent(new Event("panels-drawn"));
}

// Show or hide the warning that the gateway has stopped answering.
function showConnection() {
  const silence = Math.abs(Date.now() - lastReplyAt);
  document.body.classList.toggle("lost", silence > LOST_AFTER_MS);
  find("#lost").hidden = silence <= LOST_AFTER_MS;
  const ago = silence < 120000 ? `${Math.round(silence / 1000)} s` : `${Math.round(silence / 60000)} min`;
  find("#lost span").textContent = `Last heard ${ago} ago.`;
}

async function poll() {
  try {
    await refresh();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

addEventListener("gateway-changed", refresh);
addEventListener("pointerdown", () => (pointerIsDown = true));
for (const kind of ["pointerup", "pointercancel"]) addEventListener(kind, () => (pointerIsDown = false));
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  showConnection();
  refresh();
});
setInterval(showConnection, 500);
poll();
