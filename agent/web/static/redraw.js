// This script replaces a part of a page without taking the keyboard's focus away from the user.
"use strict";

const CONTROLS = "a[href], button, input, select, summary, [tabindex]";
let dialogOpener = null; // the control that had the focus before a dialog took it, or its successor

// Name a control by what it acts on, as its place changes when a row is added above it.
function controlKey(control) {
  const result = control.closest("[data-result]")?.dataset.result;
  return result ? `${result} ${control.dataset.act}` : control.id || control.getAttribute("href") || control.textContent;
}

// Find the control with this key, or else another of the same lab result. The panel itself is the last resort.
function findSuccessor(panel, key) {
  const controls = [...panel.querySelectorAll(CONTROLS)];
  const ofSameResult = (control) => key.startsWith(`${control.closest("[data-result]")?.dataset.result} `);
  const successor = controls.find((control) => controlKey(control) === key) ?? controls.find(ofSameResult);
  if (!successor && !panel.hasAttribute("tabindex")) panel.tabIndex = -1;
  return successor ?? panel;
}

// Replace what a panel holds, and move the focus to the control that takes the place of the one that had it.
function redraw(panel, html) {
  const keyWithin = (control) => (control !== panel && panel.contains(control) ? controlKey(control) : null);
  const focusKey = keyWithin(document.activeElement);
  const openerKey = keyWithin(dialogOpener);
  panel.innerHTML = html;
  if (openerKey !== null) dialogOpener = findSuccessor(panel, openerKey);
  if (focusKey !== null) findSuccessor(panel, focusKey).focus({ preventScroll: true });
}

addEventListener("focusin", (event) => {
  if (!event.target.closest("dialog")) dialogOpener = event.target;
});

// A browser gives the focus back by itself only if the opener has not been replaced.
addEventListener("close", () => document.querySelector("dialog[open]") || dialogOpener?.focus({ preventScroll: true }), true);
