// This script lets a mouse, a finger or the keyboard read a trend out and select a span of it.
// It needs trend_readout.js.
"use strict";

const LEAST_DRAG_PIXELS = 12;
const CURSOR_STOPS = 100; // an arrow key crosses the chart in at most about so many presses, and stops at each result

// This moves a cursor and a selection over the chart in `frame`, and calls `zoomTo(start, end)` with a selection.
class TrendPointer {
  cursor = null; // the time that is read out
  anchor = null; // the time at which a selection began
  #trend = null;
  #plot = null;
  #isPressed = false;

  constructor(frame, readout, zoomTo) {
    this.frame = frame;
    this.readout = readout;
    this.zoomTo = zoomTo;
    frame.addEventListener("pointerdown", (event) => this.#press(event));
    frame.addEventListener("pointermove", (event) => this.#place(this.#timeOf(event), this.#isPressed ? this.anchor : null));
    frame.addEventListener("pointerup", () => this.#release());
    frame.addEventListener("pointercancel", () => this.clear());
    // A finger's readout stays once it is lifted, until something else is touched.
    frame.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.clear());
    frame.addEventListener("blur", () => this.clear());
    frame.addEventListener("keydown", (event) => this.#handleKey(event) && event.preventDefault());
  }

  // Follow a chart that has just been drawn.
  setChart(trend, plot) {
    this.#trend = trend;
    this.#plot = plot;
    const isInside = this.cursor !== null && trend.x.low <= this.cursor && this.cursor <= trend.x.high;
    this.#place(isInside ? this.cursor : null, isInside ? this.anchor : null);
  }

  clear() {
    this.#isPressed = false;
    this.#place(null, null);
  }

  #timeOf(event) {
    if (!this.#plot) return null;
    const time = this.#plot.timeAt(event.clientX - this.frame.getBoundingClientRect().left);
    return Math.min(Math.max(time, this.#trend.x.low), this.#trend.x.high);
  }

  #press(event) {
    if (event.button !== 0 || !event.isPrimary) return;
    this.#isPressed = true;
    this.frame.setPointerCapture(event.pointerId);
    this.#place(this.#timeOf(event), this.#timeOf(event));
  }

  #release() {
    this.#isPressed = false;
    const isDrag = this.anchor !== null && Math.abs(this.#plot.x(this.cursor) - this.#plot.x(this.anchor)) >= LEAST_DRAG_PIXELS;
    if (isDrag) this.#zoomToSelection();
    else this.#place(this.cursor, null);
  }

  #zoomToSelection() {
    const ends = [Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor)];
    this.clear();
    this.zoomTo(...ends);
  }

  // Act on a key, and tell whether it was one of ours.
  #handleKey({ key, shiftKey, altKey, ctrlKey, metaKey }) {
    if (!this.#trend || altKey || ctrlKey || metaKey) return false;
    const { low, high } = this.#trend.x;
    const from = this.cursor ?? (key === "ArrowLeft" ? high : low);
    const times = { ArrowLeft: this.#nextStop(from, -1), ArrowRight: this.#nextStop(from, 1), Home: low, End: high };
    if (key in times) this.#place(times[key], shiftKey ? (this.anchor ?? from) : null);
    else if (key === "Enter" && this.anchor !== null) this.#zoomToSelection();
    else if (key === "Escape") this.clear();
    else return false;
    return true;
  }

  // Give the time one press further on, or that of a lab result which comes sooner.
  #nextStop(from, direction) {
    const { x, lab } = this.#trend;
    const isCrowded = lab.length > CURSOR_STOPS;
    const results = lab.filter((result) => !isCrowded || result.held || result.outside);
    const distances = results.map((result) => direction * (result.time - from)).filter((distance) => distance > 1);
    const time = from + direction * Math.min((x.high - x.low) / CURSOR_STOPS, ...distances);
    return Math.min(Math.max(time, x.low), x.high);
  }

  // Move the cursor and the selection's other end, and show the readout beside the cursor.
  #place(cursor, anchor) {
    this.cursor = cursor;
    this.anchor = anchor;
    if (!this.#plot) return;
    const plot = this.#plot;
    const x = cursor === null ? 0 : plot.x(cursor);
    const anchorX = anchor === null ? x : plot.x(anchor);
    this.#setBox(".cursor", x - 0.5, cursor === null ? 0 : 1);
    this.#setBox(".selection", Math.min(x, anchorX), Math.abs(x - anchorX));
    const reach = plot.timeAt(REACH_PIXELS) - plot.timeAt(0);
    const lines = cursor === null ? [] : readoutLines(this.#trend, cursor, reach);
    const paragraphs = lines.map(([className, textContent]) => Object.assign(document.createElement("p"), { className, textContent }));
    // A screen reader would repeat a readout that is replaced by the same.
    if (this.readout.textContent !== lines.map(([, text]) => text).join("")) this.readout.replaceChildren(...paragraphs);
    const isOnRight = x > this.frame.clientWidth / 2;
    this.readout.style.left = isOnRight ? "" : `${x + 14}px`;
    this.readout.style.right = isOnRight ? `${this.frame.clientWidth - x + 14}px` : "";
  }

  #setBox(selector, x, width) {
    const box = this.frame.querySelector(selector);
    box.setAttribute("x", x);
    box.setAttribute("width", width);
  }
}
