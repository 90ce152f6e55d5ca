// This script shows the page of the history that the address asks for, and turns its controls into new addresses.
// It needs forms.js, redraw.js and address.js. The gateway renders and escapes the table.
"use strict";

const NO_SEARCH = { of: "", show: "", since: "", until: "", text: "", before: "", after: "" };
const fetchHistory = newestOnlyFetcher();
let shownSearch = null; // the path from which the table was fetched

// Give the form of the list that the address names, or null if the history is closed.
function openHistoryForm() {
  const list = new URLSearchParams(location.search).get("history");
  return [...document.querySelectorAll("#history form")].find((form) => form.dataset.list === list) ?? null;
}

async function loadHistory() {
  if (!shownSearch) return;
  const reply = await fetchHistory(shownSearch);
  if (!reply) return;
  const table = find("#history-table");
  const openTrails = [...table.querySelectorAll("details[open] summary")].map((summary) => summary.id);
  showMessage(find("#history-message"), reply.error ?? "", reply.error ? "bad" : "");
  redraw(table, reply.html ?? "");
  for (const id of openTrails) document.getElementById(id)?.parentElement.setAttribute("open", "");
}

// Show the list that the address names, with its form filled in as the address says.
async function followHistoryAddress() {
  const open = openHistoryForm();
  const query = addressParameters(Object.keys(NO_SEARCH));
  const path = open && `history/${open.dataset.list}?${query}`;
  if (path === shownSearch) return;
  shownSearch = path;
  find("#history").classList.toggle("closed", !open);
  for (const form of document.querySelectorAll("#history form")) form.hidden = form !== open;
  for (const link of document.querySelectorAll("#history nav [data-list]")) {
    link.ariaCurrent = link.dataset.list === open?.dataset.list ? "page" : null;
  }
  if (!open) return;
  for (const field of open.querySelectorAll("[name]")) field.value = query.get(field.name) ?? "";
  open.querySelector("[download]").href = `history/${open.dataset.list}.csv?${query}`;
  await loadHistory();
}

function searchHistory(form) {
  changeAddress({ ...NO_SEARCH, ...Object.fromEntries(new FormData(form)) });
}

find("#history").addEventListener("submit", (event) => {
  event.preventDefault();
  const before = shownSearch;
  searchHistory(event.target);
  if (shownSearch === before) loadHistory(); // the same search may find more by now
});

find("#history").addEventListener("change", ({ target }) => target.form?.checkValidity() && searchHistory(target.form));

addEventListener("click", (event) => {
  const { list, before, after } = event.target.dataset;
  if (event.target.matches("a[data-list]") && isPlainClick(event)) {
    event.preventDefault();
    const isInHistory = find("#history").contains(event.target);
    const isClosing = isInHistory && event.target.ariaCurrent;
    changeAddress({ ...NO_SEARCH, history: isClosing ? "" : list });
    if (!isInHistory) find(`#history nav [data-list=${list}]`).focus({ preventScroll: true });
    if (!isClosing) find("#history").scrollIntoView();
  } else if (before || after) {
    changeAddress({ before, after });
  }
});

// A refusal to accept a result is shown by the form for new results, which is out of sight from the history.
function revealRefusal() {
  const message = find("#lab-message");
  if (message.matches(".bad, .question")) message.scrollIntoView({ block: "nearest" });
}

if (find("#lab-message")) new MutationObserver(revealRefusal).observe(find("#lab-message"), { childList: true });
addEventListener("gateway-changed", loadHistory);
addEventListener("address-changed", followHistoryAddress);
followHistoryAddress().then(() => shownSearch && find("#history").scrollIntoView());
