// This script keeps what the page shows in its address, so that Back works and the address can be sent to someone.
// It gives the window the event "address-changed" after each change. It needs forms.js.
"use strict";

// Pick these parameters from the address. Those that it lacks are left out.
function addressParameters(names) {
  const all = new URLSearchParams(location.search);
  return new URLSearchParams(names.filter((name) => all.get(name)).map((name) => [name, all.get(name)]));
}

// Give the address with some parameters replaced. An empty value removes its parameter.
function addressWith(changes) {
  const parameters = new URLSearchParams(location.search);
  const target = find("#trend")?.dataset.target;
  for (const [name, value] of Object.entries({ target, ...changes })) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  return `?${parameters}`.replaceAll("%3A", ":");
}

function changeAddress(changes) {
  const address = addressWith(changes);
  if (address !== location.search) history.pushState(null, "", address);
  dispatchEvent(new Event("address-changed"));
}

// Make a function that fetches a JSON reply, and gives { error } if there is none to show.
// It gives null instead if a later call has begun meanwhile.
function newestOnlyFetcher() {
  let calls = 0;
  return async (path) => {
    const call = ++calls;
    const response = await request(path).catch(() => null);
    const reply = await response?.json().catch(() => null);
    return call === calls ? (reply ?? { error: "The gateway did not answer." }) : null;
  };
}

// Tell whether a click on a link asks for it in this tab. Any other is left to the browser.
function isPlainClick(event) {
  return !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
}

addEventListener("popstate", () => dispatchEvent(new Event("address-changed")));
