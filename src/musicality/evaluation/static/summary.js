// The sections above the table of tracks.

const systemNames = data.systems.map((system) => system.name);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const notApplicable = () => html("td", { class: "soft" }, "n/a");

/** The systems that have a metric, the best first. */
function ranked(metric) {
  const sign = /error|rate/.test(metric) ? 1 : -1;
  return data.systems.filter(({ mean }) => mean[metric] != null).sort((a, b) => sign * (a.mean[metric] - b.mean[metric]));
}

/**
 * The paired difference of two systems.
 * @param {{name: string}} a
 * @param {{name: string}} b
 * @param {string} metric
 * @returns {{clear: boolean, too_few: boolean, n: number} | undefined}
 */
const difference = (a, b, metric) => data.comparisons.find(({ first, second }) =>
  [first, second].every((name) => name === a.name || name === b.name))?.metrics[metric];

const differClearly = (a, b, metric) => difference(a, b, metric)?.clear;

function clearLeader(metric) {
  const [best, ...others] = ranked(metric);
  return others.length && others.every((other) => differClearly(best, other, metric)) ? best : null;
}

function winnerSentence(metric) {
  const [best, ...others] = ranked(metric);
  if (!others.length) return "";
  const rival = others.find((other) => !differClearly(best, other, metric));
  const scores = (other) => `${fixed(best.mean[metric])} against ${fixed(other.mean[metric])}`;
  const paired = rival && difference(best, rival, metric);
  if (paired?.too_few) {
    return `Too few tracks to tell on ${data.labels[metric]}: ${best.name} and ${rival.name} share ${paired.n} (${scores(rival)}). `;
  }
  return rival
    ? `No system wins on ${data.labels[metric]}: ${best.name} and ${rival.name} are within noise (${scores(rival)}). `
    : `${best.name} wins on ${data.labels[metric]}: ${scores(others[0])} for ${others[0].name}. `;
}

function showHeader() {
  const trim = data.trim_seconds ? `, without the first ${data.trim_seconds} s of each` : "";
  const leftOut = Object.keys(data.left_out).length;
  byId("subject").textContent =
    `${systemNames.join(", ")} on ${plural(data.tracks.length, "track")} of ${data.reference}${trim}.` +
    (leftOut ? ` Another ${leftOut} could not be scored.` : "");
  fill(byId("problems"), {}, [
    data.errors.map((text) => html("li", { class: "error" }, "Error: ", text)),
    data.notes.map((text) => html("li", {}, text)),
  ]);
}

function meanCell(system, metric) {
  const mean = system.mean[metric];
  if (mean == null) return notApplicable();
  const interval = system.interval[metric];
  const [low, high] = interval ?? [mean, mean];
  const count = system.n[metric] < data.tracks.length ? ` n=${system.n[metric]}` : "";
  return html("td", { class: system === clearLeader(metric) ? "number best" : "number" },
    fixed(mean), " ",
    html("small", {}, interval && `${fixed(low)}–${fixed(high)}`, count),
    html("div", { class: "gauge" },
      html("i", { style: `left:${100 * low}%;width:${100 * (high - low)}%` })));
}

function differenceCell(result) {
  if (!result) return notApplicable();
  const interval = result.interval ? ` ${result.interval.map(signed).join(" to ")}` : "";
  return html("td", { class: result.clear ? "number best" : "number" },
    signed(result.difference), html("small", {}, interval, html("br"),
      `higher on ${result.higher}, lower on ${result.lower}, of ${result.n}`));
}

function showComparison() {
  byId("winner").textContent = ["beat_f", "downbeat_f"].map(winnerSentence).join("");
  const rows = Object.keys(data.labels).filter(applies).map((metric) => [
    html("td", { title: data.definitions[metric] ?? "" }, data.labels[metric]),
    ...data.systems.map((system) => meanCell(system, metric)),
  ]);
  fillTable(byId("means"), ["Metric", ...systemNames], rows);

  byId("paired").hidden = data.comparisons.length === 0;
  fillTable(byId("differences"), ["Systems", ...headline.map((metric) => data.labels[metric])],
    data.comparisons.map((pair) => [
      `${pair.first} − ${pair.second}`,
      ...headline.map((metric) => differenceCell(pair.metrics[metric])),
    ]));
}

function showBudgets() {
  const entries = data.systems.flatMap((system) => system.error_budget);
  const dearest = Math.max(1e-9, ...entries.flatMap((entry) => Object.values(entry.cost)));
  const costCell = ({ cost, kind }, metric) => cost[metric] == null ? notApplicable() :
    html("div", { class: "cost" }, fixed(cost[metric]),
      html("i", { style: `width:${(65 * cost[metric]) / dearest}%;background:${colour(kind)}` }));

  data.systems.forEach((system, index) => {
    const rows = system.error_budget.map((entry) => [
      [swatch(entry.kind), entry.kind === "stray" ? entry.title :
        html("button", { class: "link", onclick: () => listFault(index, entry.kind) }, entry.title)],
      entry.tracks,
      ...headline.map((metric) => costCell(entry, metric)),
      html("td", { class: "soft" }, entry.look_at),
    ]);
    const headings = ["Fault", "Tracks", ...headline.map((metric) => data.labels[metric]), "Look at"];
    fill(byId("budgets"), {}, [
      html("h3", {}, system.name, " ",
        html("span", { class: "soft" }, `no fault on ${system.right} of ${plural(system.n.beat_f, "track")}`)),
      rows.length > 0 && html("div", { class: "scroll" }, fillTable(html("table"), headings, rows)),
    ]);
  });
}

/** Each bin is { count, name, tick, right }. */
function histogram(caption, bins, binWidth, showShares) {
  const total = bins.reduce((sum, bin) => sum + bin.count, 0);
  const tallest = Math.max(1, ...bins.map((bin) => bin.count));
  const width = Math.max(bins.length * binWidth, 60);
  const marks = bins.map((bin, index) => {
    const height = (64 * bin.count) / tallest;
    const x = index * binWidth;
    const share = `${Math.round((100 * bin.count) / total)}%`;
    return [
      svg("rect", { class: bin.right ? "bar right" : "bar", x: x + 1, y: 80 - height, width: binWidth - 2, height },
        svg("title", {}, `${bin.name}: ${plural(bin.count, "beat")}`)),
      showShares && svg("text", { x: x + binWidth / 2, y: 76 - height }, share),
      svg("text", { x: x + binWidth / 2, y: 94 }, bin.tick),
    ];
  });
  return html("figure", {}, html("figcaption", {}, caption),
    svg("svg", { width, height: 98, role: "img", "aria-label": caption },
      svg("line", { class: "axis", x1: 0, x2: bins.length * binWidth, y1: 80, y2: 80 }), marks));
}

function timingHistogram({ median_ms: median, edges_ms: edges, histogram: counts }) {
  const bins = counts.map((count, index) => {
    const centre = (edges[index] + edges[index + 1]) / 2;
    const right = Math.abs(centre) <= 1000 * data.tolerance;
    return { count, right, name: `${centre} ms`, tick: centre % 50 === 0 && String(centre) };
  });
  const lag = `${Math.abs(median).toFixed(0)} ms ${median < 0 ? "early" : "late"}`;
  return histogram(`Timing in ms, median ${lag}`, bins, 9, false);
}

function offsetHistograms(what, bySize) {
  return Object.entries(bySize).map(([size, counts]) => histogram(`${what} of ${size}`,
    counts.map((count, offset) => ({ count, right: !offset, name: `offset ${offset}`, tick: String(offset) })),
    30, true));
}

function showHistograms() {
  for (const system of data.systems.filter((each) => each.timing.median_ms != null)) {
    byId("histograms").append(html("div", {},
      html("h3", {}, system.name),
      html("div", { class: "cards scroll" }, timingHistogram(system.timing),
        offsetHistograms("Bars", system.position_offsets),
        offsetHistograms("Counts", system.count_offsets))));
  }
}

function showBreakdown() {
  const metric = byId("breakdown-metric").value;
  const ways = Object.entries(data.systems[0].breakdown).filter(([, groups]) => groups.length);
  byId("groups").replaceChildren(...ways.map(([way, groups]) => {
    const rows = groups.map(([name, group], row) => {
      const means = data.systems.map((system) => system.breakdown[way][row][1].mean[metric]);
      return [name, group.tracks, ...means.map((mean) => mean == null ? notApplicable() : fixed(mean))];
    });
    return html("div", { class: "scroll" }, html("h3", {}, `By ${way}`),
      fillTable(html("table"), [way === "tempo" ? "BPM" : "Group", "Tracks", ...systemNames], rows));
  }));
}

function showDefinitions() {
  byId("tolerance").textContent = Math.round(1000 * data.tolerance);
  fill(byId("definitions"), {}, Object.entries(data.definitions).filter(([metric]) => applies(metric))
    .map(([metric, text]) => [html("dt", {}, data.labels[metric]), html("dd", {}, text)]));
}

showHeader();
showDefinitions();
showComparison();
showBudgets();
showHistograms();
fill(byId("breakdown-metric"), { onchange: showBreakdown },
  Object.keys(data.labels).filter(applies).map((metric) => option(metric, data.labels[metric])));
showBreakdown();
