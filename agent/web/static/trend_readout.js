// This script words what a trend shows at one time, for the readout under the pointer.
"use strict";

const REACH_PIXELS = 8; // a lab result or an event this near to the pointer is read out
const MOST_REASONS = 4;
const MOST_RESULTS = 3;
const CLOCK_CHANGES = [1800, 3600, 7200]; // seconds by which some zone's clocks go back

// Format a time as the minute on the plant's clock, whatever the browser's own zone.
// One that came twice, as the clocks went back, has its offset.
function plantTime(trend, time) {
  const digits = { year: "numeric", month: "2-digit", day: "2-digit", hour: "2-digit", minute: "2-digit" };
  trend.timeFormat ??= new Intl.DateTimeFormat("sv-SE", { timeZone: trend.zone, ...digits }); // Sweden writes ISO dates
  const shown = (moment) => trend.timeFormat.format(moment * 1000);
  const text = shown(time);
  const cameTwice = CLOCK_CHANGES.some((change) => shown(time - change) === text || shown(time + change) === text);
  return cameTwice ? text + utcOffset(trend.zone, time) : text;
}

// Give a zone's offset at a time, such as "+02:00".
function utcOffset(timeZone, time) {
  const parts = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }).formatToParts(time * 1000);
  return parts.find((part) => part.type === "timeZoneName").value.replace("GMT", "") || "+00:00";
}

// Format a value to about a hundredth of its axis.
function axisValue(axis, value) {
  const decimals = Math.max(0, -Math.floor(Math.log10((axis.high - axis.low) / 100)));
  return decimals > 8 ? value.toPrecision(3) : value.toFixed(decimals);
}

function axisRange(axis, low, high) {
  const ends = new Set([axisValue(axis, low), axisValue(axis, high)]);
  return `${[...ends].join(" to ")} ${axis.label}`.trim();
}

// Find the row whose step of this length lies nearest to a time, unless that is further than `reach`.
function nearestRow(rows, length, time, reach) {
  const distance = (row) => Math.abs(row.time + length / 2 - time);
  const nearest = rows.reduce((best, row) => (distance(row) < distance(best) ? row : best), rows[0]);
  return nearest && distance(nearest) <= length / 2 + reach ? nearest : null;
}

// Word the share of a step that so many estimates fill. It is empty if they fill it all.
function shareOfStep(step, estimates) {
  const percent = Math.min(Math.max(Math.round((100 * estimates) / step.room), 1), 99);
  return estimates < step.room ? ` for ${percent}% of this time` : "";
}

function estimateLines(trend, step) {
  const lines = [];
  if (step.low !== null) {
    const interval = step.estimates === 1 && step.lower !== null ? `, 90% in ${axisRange({ ...trend.y, label: "" }, step.lower, step.upper)}` : "";
    lines.push(["", `Estimate ${axisRange(trend.y, step.low, step.high)}${interval}`]);
  }
  const reasons = trend.reasons.filter((reason) => reason.time === step.time);
  reasons.sort((one, other) => other.estimates - one.estimates);
  for (const { status, estimates, text } of reasons.slice(0, MOST_REASONS)) {
    lines.push([status, `${status === "bad" ? "■" : "▲"} ${status}${shareOfStep(step, estimates)}: ${text}`]);
  }
  // One estimate may be on its way to the store.
  const unpublished = step.room - step.estimates;
  if (unpublished > 1) lines.push(["quiet", `No estimate was published${shareOfStep(step, unpublished)}.`]);
  if (reasons.length > MOST_REASONS) lines.push(["quiet", "Zoom in for the other reasons."]);
  return lines;
}

// Word the results near a time. Those that are held or out of specification come first, and then the nearest.
function labLines(trend, time, reach) {
  const rank = (result) => Math.abs(result.time - time) - (result.held || result.outside ? reach : 0);
  const near = trend.lab.filter((result) => Math.abs(result.time - time) <= reach);
  return near.sort((one, other) => rank(one) - rank(other)).slice(0, MOST_RESULTS).map((result) => {
    const text = `Lab ${result.qualifier}${Number(result.value.toPrecision(6))}, sampled ${plantTime(trend, result.time)}`;
    if (result.held) return ["uncertain", `${text}: held for review`];
    return result.outside ? ["bad", `${text}: out of specification`] : ["", text];
  });
}

// List the readout's lines, each a CSS class and a text. `reach` is the seconds that count as near.
function readoutLines(trend, time, reach) {
  const step = nearestRow(trend.steps, trend.step, time, trend.bin / 2);
  let heading = plantTime(trend, step?.time ?? time);
  if (step?.estimates > 1) {
    const end = plantTime(trend, step.time + trend.step);
    heading += ` to ${end.slice(0, 10) === heading.slice(0, 10) ? end.slice(11) : end}`;
  }
  const lines = [["heading", heading], ...(step ? estimateLines(trend, step) : [])];
  const replayed = nearestRow(trend.replayed, 0, time, reach);
  if (replayed) lines.push(["", `Replayed estimate ${axisRange(trend.y, replayed.low, replayed.high)}, never published`]);
  else if (!step) lines.push(["quiet", "No estimate was published."]);
  lines.push(...labLines(trend, time, reach));
  const events = trend.events.filter((event) => event.time - reach <= time && time <= event.end + reach);
  lines.push(...events.map((event) => ["", `⚑ ${event.text}`]));
  if (trend.input) {
    const row = nearestRow(trend.input.rows, trend.input.step, time, trend.bin);
    const absence = trend.input.isComplete ? "no reading" : "not summarised yet";
    lines.push(["", `${trend.input.name}: ${row ? axisRange(trend.input.y, row.low, row.high) : absence}`]);
  }
  return lines;
}
