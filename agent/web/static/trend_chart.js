// This script draws a trend as SVG, at the width that it has on screen. chart_data.py says what it is given.
// Text goes in only as text nodes, so nothing in it can become markup.
"use strict";

const PLOT_TOP = 22; // pixels, as are the next
const PLOT_HEIGHT = 240;
const STRIP_HEIGHT = 7;
const INPUT_GAP = 30;
const INPUT_HEIGHT = 110;
const AXIS_HEIGHT = 24;
const RIGHT_MARGIN = 10;
const CHARACTER_WIDTH = 7.5;
const MANY_RESULTS = 120; // more than these are drawn smaller
const LONGEST_JOIN = 2.5; // usual spacings; a line breaks at a longer gap

// Give names to the fields of the reply's rows, which come as arrays.
function unpackTrend(reply) {
  const named = (rows, fields) => rows.map((row) => Object.fromEntries(fields.split(" ").map((name, at) => [name, row[at]])));
  const stepLength = Math.max(reply.step, reply.bin);
  const steps = named(reply.steps, "time value low high lower upper estimates uncertain bad stopped");
  // A step's `room` is the estimates that it has without an outage. The median allows for a past with a wider bin.
  const usualRoom = Math.min(Math.floor(stepLength / reply.bin), median(steps.map((step) => step.estimates)));
  // The present step has lasted only until now.
  const extent = (step) => {
    const length = Math.min(stepLength, Math.max(reply.now - step.time, reply.bin));
    return { length, room: Math.max(step.estimates, Math.floor((usualRoom * length) / stepLength)) };
  };
  return {
    ...reply,
    stepLength,
    steps: steps.map((step) => ({ ...step, ...extent(step) })),
    reasons: named(reply.reasons, "time status estimates text"),
    lab: named(reply.lab, "time value qualifier held outside"),
    replayed: named(reply.replayed, "time low high"),
    specs: named(reply.specs, "time low high"),
    events: named(reply.events, "time end kind text"),
    input: reply.input && { ...reply.input, rows: named(reply.input.rows, "time low high") },
  };
}

function svgElement(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

// A plot is one frame of the chart. `x` and `y` turn a time and a value into pixels.
function makePlot(trend, axis, left, right, top, height) {
  const share = (value, { low, high }) => (value - low) / (high - low);
  const rounded = (pixels) => Math.round(pixels * 10) / 10;
  return {
    axis, left, right, top, height,
    bottom: top + height,
    x: (time) => rounded(left + share(time, trend.x) * (right - left)),
    y: (value) => rounded(top + (1 - Math.min(Math.max(share(value, axis), -1), 2)) * height),
    timeAt: (pixels) => trend.x.low + ((pixels - left) / (right - left)) * (trend.x.high - trend.x.low),
  };
}

// Split rows into runs that have no gap longer than this.
function unbrokenRuns(rows, longestGap) {
  const runs = [];
  rows.forEach((row, at) => {
    if (at === 0 || row.time - rows[at - 1].time > longestGap) runs.push([]);
    runs.at(-1).push(row);
  });
  return runs;
}

function median(values) {
  return [...values].sort((one, other) => one - other)[values.length >> 1] ?? 0;
}

function medianSpacing(rows) {
  return median(rows.slice(1).map((row, at) => row.time - rows[at].time));
}

// Trace a line through the lowest and the highest value of each row, which stands for a step of this length.
function peakLine(plot, runs, step) {
  const trace = (run) => {
    let reached = run[0].low;
    return run.map((row) => {
      // The line goes first to the nearer of a step's peaks. Otherwise one dip across two steps could show as two.
      const [first, second] = reached > (row.low + row.high) / 2 ? [row.high, row.low] : [row.low, row.high];
      reached = second;
      return `${plot.x(row.time + step / 4)} ${plot.y(first)} ${plot.x(row.time + (3 * step) / 4)} ${plot.y(second)}`;
    });
  };
  return runs.map((run) => `M${trace(run).join(" ")}h.01`).join("");
}

function intervalBand(plot, runs, step) {
  const edge = (run, side) => run.map((row) => `${plot.x(row.time + step / 2)} ${plot.y(row[side])}`).join(" ");
  return runs.map((run) => `M${edge(run, "lower")} ${edge([...run].reverse(), "upper")}z`).join("");
}

function specLines(plot, trend) {
  const line = (spec, at, side) => {
    const from = at === 0 ? plot.left : plot.x(spec.time);
    const to = trend.specs[at + 1] ? plot.x(trend.specs[at + 1].time) : plot.right;
    return spec[side] === null ? "" : `M${from} ${plot.y(spec[side])}H${to}`;
  };
  return ["low", "high"].flatMap((side) => trend.specs.map((spec, at) => line(spec, at, side))).join("");
}

// Divide a step's room among the statuses. The rest was good, or had no estimate.
function statusCounts(step) {
  const { stopped, bad, uncertain, room } = step;
  return { stopped, bad: bad - stopped, uncertain, rest: room - bad - uncertain };
}

// Put a step's statuses in their likeliest order: those of the step before it come first, and those of the next last.
function orderedStatuses(trend, at) {
  const step = trend.steps[at];
  const neighbourShare = (direction, status) => {
    const neighbour = trend.steps[at + direction];
    const isAdjacent = neighbour && Math.abs(neighbour.time - step.time) <= 1.5 * trend.stepLength;
    return isAdjacent ? statusCounts(neighbour)[status] / neighbour.room : Number(status === "rest");
  };
  const lateness = (status) => neighbourShare(1, status) - neighbourShare(-1, status);
  const present = Object.entries(statusCounts(step)).filter(([, count]) => count > 0);
  return present.sort(([one], [other]) => lateness(one) - lateness(other));
}

// List the spans that were stopped, bad or uncertain. A stop of an hour within a step of a day is an hour wide.
function statusSpans(trend) {
  const spans = { stopped: [], bad: [], uncertain: [] };
  for (const [at, step] of trend.steps.entries()) {
    let start = step.time;
    for (const [status, count] of orderedStatuses(trend, at)) {
      const end = start + (step.length * count) / step.room;
      const last = spans[status]?.at(-1);
      if (last && start - last.end <= trend.bin / 2) last.end = end;
      else spans[status]?.push({ time: start, end });
      start = end;
    }
  }
  return spans;
}

function boxes(plot, spans, top, height, leastWidth = 0) {
  const box = ({ time, end }) => {
    const width = Math.max(plot.x(end) - plot.x(time), leastWidth);
    return `M${plot.x(time)} ${top}h${width}v${height}h${-width}z`;
  };
  return spans.map(box).join("");
}

// Trace a sign for each lab result. One that is off the scale, as a held one may be, is drawn at the edge.
function labSigns(plot, results, shape, radius) {
  const shapes = {
    dot: (r) => `m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`,
    diamond: (r) => `m0 ${-1.5 * r}l${1.5 * r} ${1.5 * r} ${-1.5 * r} ${1.5 * r} ${-1.5 * r} ${-1.5 * r}z`,
    square: (r) => `m${-r} ${-r}h${2 * r}v${2 * r}h${-2 * r}z`,
    "<": (r) => `m${-1.4 * r} ${-r}h${2.8 * r}l${-1.4 * r} ${2.4 * r}z`,
    ">": (r) => `m${-1.4 * r} ${r}h${2.8 * r}l${-1.4 * r} ${-2.4 * r}z`,
  };
  const sign = (result) => {
    const y = Math.min(Math.max(plot.y(result.value), plot.top + radius + 1), plot.bottom - radius - 1);
    return `M${plot.x(result.time)} ${y}${shapes[result.qualifier || shape](radius)}`;
  };
  return results.map(sign).join("");
}

function shadingLayers(plot, spans) {
  return Object.entries(spans).map(([status, own]) => [`shade-${status}`, boxes(plot, own, plot.top, plot.height)]);
}

// List the estimate's layers from back to front. Each is a CSS class and a path.
function estimateLayers(plot, trend, spans) {
  const runs = unbrokenRuns(trend.steps.filter((step) => step.low !== null), 1.5 * trend.stepLength);
  const withIntervals = runs.map((run) => run.filter((step) => step.lower !== null)).filter((run) => run.length);
  const replayedRuns = unbrokenRuns(trend.replayed, LONGEST_JOIN * medianSpacing(trend.replayed));
  const ofKind = (kind) => trend.events.filter((event) => event.kind === kind);
  const flag = (event) => `M${plot.x(event.time)} ${plot.bottom}V${plot.top}l9 5 -9 5`;
  const isCrowded = trend.lab.length > (MANY_RESULTS * (plot.right - plot.left)) / 1000;
  const accepted = trend.lab.filter((result) => !result.held);
  const stripTop = plot.bottom - STRIP_HEIGHT;
  const strips = ["uncertain", "bad", "stopped"].map((status) => [`strip-${status}`, boxes(plot, spans[status], stripTop, STRIP_HEIGHT, 1)]);
  return [
    ...shadingLayers(plot, spans),
    ["band", intervalBand(plot, withIntervals, trend.step)],
    ...strips,
    ["excluded", boxes(plot, ofKind("exclude"), plot.top, STRIP_HEIGHT, 2)],
    ["change", ofKind("change").map(flag).join("")],
    ["spec", specLines(plot, trend)],
    ["replayed", peakLine(plot, replayedRuns, 0)],
    ["estimate", peakLine(plot, runs, trend.step)],
    ["lab", labSigns(plot, accepted.filter((result) => !result.outside), "dot", isCrowded ? 1.6 : 3.5)],
    ["off-spec", labSigns(plot, accepted.filter((result) => result.outside), "diamond", isCrowded ? 2.4 : 3.8)],
    ["held", labSigns(plot, trend.lab.filter((result) => result.held), "square", 4)],
  ];
}

function inputLayers(plot, { rows, step }, spans) {
  const runs = unbrokenRuns(rows, LONGEST_JOIN * Math.max(step, medianSpacing(rows)));
  return [...shadingLayers(plot, spans), ["input", peakLine(plot, runs, step)]];
}

// Draw a plot's grid, scale and layers. An inner SVG clips the layers to the frame.
function drawPlot(plot, trend, title, layers) {
  const frame = { x: plot.left, y: plot.top, width: plot.right - plot.left, height: plot.height };
  const grid = [
    ...trend.x.ticks.map(([time]) => `M${plot.x(time)} ${plot.top}V${plot.bottom}`),
    ...plot.axis.ticks.map(([value]) => `M${plot.left} ${plot.y(value)}H${plot.right}`),
  ];
  const label = ([value, text]) => svgElement("text", { x: plot.left - 6, y: plot.y(value) + 4, "text-anchor": "end" }, text);
  const paths = layers.filter(([, steps]) => steps).map(([kind, steps]) => svgElement("path", { class: kind, d: steps }));
  return [
    svgElement("path", { class: "grid", d: grid.join("") }),
    svgElement("svg", { ...frame, viewBox: Object.values(frame).join(" ") }, ...paths),
    svgElement("rect", { ...frame, class: "frame" }),
    svgElement("text", { class: "title", x: 0, y: plot.top - 9 }, title),
    ...plot.axis.ticks.map(label),
  ];
}

// Label the time axis. Where there is no room for all, every second or third tick is labelled.
function timeLabels(plot, ticks, width) {
  const needed = CHARACTER_WIDTH * Math.max(...ticks.map(([, text]) => text.length + 1), 0);
  const every = Math.ceil((needed * ticks.length) / (plot.right - plot.left));
  const labelled = ticks.filter(([time], at) => at % every === 0 && plot.x(time) + needed / 2 - CHARACTER_WIDTH < width);
  return labelled.map(([time, text]) => svgElement("text", { x: plot.x(time), y: plot.bottom + 17, "text-anchor": "middle" }, text));
}

// Draw a whole trend. Give its SVG, and its plots from the top down.
function drawTrend(trend, width) {
  const valueTicks = [...trend.y.ticks, ...(trend.input?.y.ticks ?? [])];
  const left = 10 + CHARACTER_WIDTH * Math.max(...valueTicks.map(([, text]) => text.length), 3);
  const plots = [makePlot(trend, trend.y, left, width - RIGHT_MARGIN, PLOT_TOP, PLOT_HEIGHT)];
  const spans = statusSpans(trend);
  const parts = drawPlot(plots[0], trend, trend.y.label, estimateLayers(plots[0], trend, spans));
  if (trend.input) {
    const plot = makePlot(trend, trend.input.y, left, width - RIGHT_MARGIN, plots[0].bottom + INPUT_GAP, INPUT_HEIGHT);
    const title = [trend.input.name, trend.input.y.label].filter(Boolean).join(", ");
    parts.push(...drawPlot(plot, trend, title, inputLayers(plot, trend.input, spans)));
    plots.push(plot);
  }
  parts.push(...timeLabels(plots.at(-1), trend.x.ticks, width));
  const marker = { y: PLOT_TOP, height: plots.at(-1).bottom - PLOT_TOP, width: 0 };
  parts.push(svgElement("rect", { ...marker, class: "selection" }), svgElement("rect", { ...marker, class: "cursor" }));
  const viewBox = `0 0 ${width} ${plots.at(-1).bottom + AXIS_HEIGHT}`;
  return { svg: svgElement("svg", { viewBox, "aria-hidden": "true" }, ...parts), plots };
}
