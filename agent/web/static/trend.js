// This script keeps the trend in step with the page's address, and turns the trend's controls into new addresses.
// It needs forms.js, address.js, trend_chart.js and trend_pointer.js.
"use strict";

const TREND_POLL_MS = 4000;
const SHORTEST_SPAN = 600; // seconds
const LONGEST_SPAN = 20 * 365 * 86400; // seconds
const ZOOM_FACTOR = 3;
const NO_SPAN = { span: "", start: "", end: "", date: "" }; // these parameters say which span is shown
const trendFrame = find("#trend-frame");
const trendPointer = new TrendPointer(trendFrame, find("#trend-readout"), showSpan);
const fetchTrend = newestOnlyFetcher();
let shownTrend = null;
let shownTrendText = ""; // the reply that it was drawn from
let wantedSpan = null; // { low, high } of the newest address, so that quick presses add up

async function loadTrend() {
  const query = addressParameters([...Object.keys(NO_SPAN), "input"]);
  query.set("target", find("#trend").dataset.target);
  const reply = await fetchTrend(`trend?${query}`);
  if (!reply) return;
  find("#trend").removeAttribute("aria-busy");
  const text = JSON.stringify(reply);
  if (text === shownTrendText) return;
  shownTrendText = text;
  showMessage(find("#trend-message"), reply.error ?? "", reply.error ? "bad" : "");
  if (reply.error) return;
  shownTrend = unpackTrend(reply);
  wantedSpan = shownTrend.x;
  showTrend();
}

// Draw the trend at the frame's present width, with its caption and the legend of what it has.
function showTrend() {
  if (!shownTrend || !trendFrame.clientWidth) return;
  const { svg, plots } = drawTrend(shownTrend, trendFrame.clientWidth);
  trendFrame.replaceChildren(svg);
  trendPointer.setChart(shownTrend, plots[0]);
  for (const entry of document.querySelectorAll("#trend [data-layer]")) entry.hidden = !svg.querySelector(`.${entry.dataset.layer}`);
  const notes = [
    shownTrend.caption,
    !shownTrend.steps.length && !shownTrend.lab.length && "This span has no estimate and no lab result.",
    shownTrend.isReplaying && "Imported history is being replayed, newest first. Its estimates will appear here.",
    shownTrend.input?.isComplete === false && "The input's older history is not summarised yet. Up to 8 days can be drawn without that.",
  ];
  find("#trend-caption").textContent = notes.filter(Boolean).join(" ");
  find("#trend-past").hidden = shownTrend.followsClock;
}

// Show a span, within the limits of its length. One that would pass the present ends now, and follows the clock.
function showSpan(start, end) {
  const length = 60 * Math.round(Math.min(Math.max(end - start, SHORTEST_SPAN), LONGEST_SPAN) / 60);
  const last = Math.min(60 * Math.round((start + end + length) / 120), shownTrend.now);
  wantedSpan = { low: Math.max(last - length, 0), high: Math.max(last, length) };
  const iso = (time) => `${new Date(time * 1000).toISOString().slice(0, 16)}Z`;
  if (last < shownTrend.now) return changeAddress({ ...NO_SPAN, start: iso(wantedSpan.low), end: iso(wantedSpan.high) });
  const link = find(`#trend [data-seconds="${length}"]`);
  changeAddress({ ...NO_SPAN, span: link?.dataset.span ?? `${length / 60}min` });
}

// Pan or zoom. A zoom keeps the cursor's time in its place, or else the present, or else the middle.
function moveTrend(move) {
  if (!wantedSpan) return;
  const { low, high } = wantedSpan;
  const fixed = trendPointer.cursor ?? (high >= shownTrend.now ? high : (low + high) / 2);
  const zoom = (factor) => showSpan(fixed - (fixed - low) * factor, fixed + (high - fixed) * factor);
  const pan = (seconds) => showSpan(low + seconds, high + seconds);
  const moves = {
    earlier: () => pan((low - high) / 2),
    later: () => pan((high - low) / 2),
    in: () => zoom(1 / ZOOM_FACTOR),
    out: () => zoom(ZOOM_FACTOR),
    now: () => pan(shownTrend.now - high),
  };
  moves[move]();
}

// Set the controls as the address says, and fetch its trend.
function followTrendAddress() {
  const address = new URLSearchParams(location.search);
  const hasFixedEnds = ["start", "end", "date"].some((name) => address.get(name));
  const span = hasFixedEnds ? null : address.get("span") || find("#trend").dataset.defaultSpan;
  for (const link of document.querySelectorAll("#trend [data-span]")) {
    link.ariaCurrent = link.dataset.span === span ? "page" : null;
    link.href = addressWith({ ...NO_SPAN, span: link.dataset.span });
  }
  // Setting a date field while it is being typed in would move the caret.
  if (document.activeElement !== find("#trend-date")) find("#trend-date").value = address.get("date") ?? "";
  find("#trend-input").value = address.get("input") ?? "";
  find("#trend").ariaBusy = "true";
  loadTrend();
}

async function pollTrend() {
  try {
    if (!document.hidden && !find("#trend").ariaBusy) await loadTrend();
  } finally {
    setTimeout(pollTrend, TREND_POLL_MS);
  }
}

find("#trend").addEventListener("click", (event) => {
  const { span, move } = event.target.dataset;
  if (move) moveTrend(move);
  if (span && isPlainClick(event)) {
    event.preventDefault();
    changeAddress({ ...NO_SPAN, span });
  }
});

find("#trend-date").addEventListener("change", ({ target }) => {
  if (target.value && target.validity.valid) changeAddress({ ...NO_SPAN, date: target.value });
});

find("#trend-input").addEventListener("change", ({ target }) => changeAddress({ input: target.value }));

trendFrame.addEventListener("keydown", (event) => {
  const move = { PageUp: "earlier", PageDown: "later", "+": "in", "=": "in", "-": "out" }[event.key];
  if (!move || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  moveTrend(move);
});

// A link from the history shows its span in the trend.
addEventListener("click", (event) => {
  if (!event.target.matches("a[data-in-trend]") || !isPlainClick(event)) return;
  const linked = Object.fromEntries(new URL(event.target.href).searchParams);
  if (linked.target && linked.target !== find("#trend").dataset.target) return;
  event.preventDefault();
  changeAddress({ ...NO_SPAN, ...linked });
  trendFrame.focus({ preventScroll: true });
  find("#trend").scrollIntoView();
});

addEventListener("address-changed", followTrendAddress);
addEventListener("gateway-changed", loadTrend);
new ResizeObserver(() => requestAnimationFrame(showTrend)).observe(find("#trend-caption"));
followTrendAddress();
setTimeout(pollTrend, TREND_POLL_MS);
