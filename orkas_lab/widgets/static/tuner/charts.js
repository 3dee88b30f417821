// The score distributions, the heat map and the frontier. A click on any of them moves the sliders.

import { bar, caption, chart, dot, legend, line, rule } from "../kit/chart.js";
import { empty } from "../kit/controls.js";
import { fill, h, svg } from "../kit/dom.js";
import { cutoffText, nearest, settingText, TONES } from "./session.js";

const SHADES = 24;
const AUTO_COLUMN = { gap: 8, width: 22 };

const card = (heading, ...content) => h(".ol-tuner-card", h(".ol-heading", heading), content);
const ring = (x, y) => svg("circle.ol-tuner-ring", { cx: x, cy: y, r: 7 });
const wholePercent = (share) => `${Math.round(share * 100)}%`;
const between = (value, low, high) => Math.max(low, Math.min(high, value));

function describe(session, setting, metrics) {
  const known = [...new Set(metrics)].filter((metric) => session.grid.values[metric]);
  const fact = (metric) =>
    `${session.grid.metrics[metric].title} ${session.written(metric, session.value(metric, setting))}`;
  return [h("strong", settingText(setting)), known.map((metric) => h("div", fact(metric)))];
}

function distributions(session) {
  const plot = chart({ label: "Score distributions" });
  const key = h(".ol-tuner-key");
  session.on("move", plot.refresh);
  session.on("grid", () => {
    const { edges, series, measure } = session.grid;
    const outline = ({ shares }, { x, y }) => [
      [x(edges[0]), y(0)],
      ...shares.flatMap((share, bin) => [edges[bin], edges[bin + 1]].map((edge) => [x(edge), y(share)])),
      [x(edges.at(-1)), y(0)],
    ];
    const cutoffRule = (area, name, { cutoff }, row) =>
      typeof cutoff === "number" &&
      rule(area, between(area.x(cutoff), area.left, area.right), cutoffText(cutoff), TONES[name], row);
    fill(key, legend(series.map(({ name, tone }) => [name, tone])));
    plot.draw({
      x: { domain: [edges[0], edges.at(-1)], title: measure },
      y: { domain: [0, 1.15 * Math.max(0.05, ...series.flatMap(({ shares }) => shares))], format: wholePercent },
      marks: (area) => series.map((each) => line(outline(each, area), each.tone, { class: "ol-tuner-area" })),
      overlay: (area) => [cutoffRule(area, ...session.marks[0], 0), cutoffRule(area, "current", session.setting, 1)],
      tip: ({ x }) => {
        const bin = between(
          edges.findLastIndex((edge) => edge <= x),
          0,
          edges.length - 2,
        );
        const lines = series.map(({ name, shares, total }) => h("div", `${name}: ${Math.round(shares[bin] * total)}`));
        return [h("strong", `${cutoffText(edges[bin])} to ${cutoffText(edges[bin + 1])}`), lines];
      },
      pick: ({ x }) => session.move({ cutoff: nearest(session.numbers(), (cutoff) => Math.abs(cutoff - x)) }),
      drag: true,
    });
  });
  return card("Scores", plot.el, key);
}

function heatMap(session) {
  const plot = chart({ label: "Heat map of top_k and cutoff", margin: { right: 38, left: 40 } });
  const choice = h("select.ol-input", { "aria-label": "Metric of the heat map", onchange: () => draw(choice.value) });
  const key = h(".ol-tuner-key.ol-legend");
  let chosen = "f1";

  function draw(wanted) {
    const { values, cutoffs, depth, measure, metrics, edges } = session.grid;
    chosen = wanted;
    const metric = values[wanted] ? wanted : "empty";
    const option = (name) => h("option", { value: name, selected: name === metric }, metrics[name].title);
    fill(choice, Object.keys(values).map(option));
    if (!values[metric]) return;
    const most = Math.max(...values[metric].flat());
    const numbers = session.numbers().filter((cutoff) => cutoff >= edges[0] && cutoff <= edges.at(-1));
    const autoLeft = ({ right }) => right + AUTO_COLUMN.gap;
    const across = (area, cutoff) =>
      cutoff === "auto"
        ? autoLeft(area) + AUTO_COLUMN.width / 2
        : between(area.x(cutoff ?? numbers[0]), area.left, area.right);
    const settingAt = ({ x, y }) => ({
      top_k: between(Math.round(y), 1, depth),
      cutoff: nearest(numbers, (cutoff) => Math.abs(cutoff - x)),
    });

    // One path for each shade paints far faster than five thousand rectangles.
    function cells(area) {
      const paths = Array.from({ length: SHADES + 1 }, () => "");
      const middle = (at, other) => area.x((numbers[at] + (numbers[other] ?? numbers[at])) / 2);
      const columns = numbers.map((cutoff, at) => [cutoffs.indexOf(cutoff), middle(at, at - 1), middle(at, at + 1)]);
      if (cutoffs.includes("auto"))
        columns.push([cutoffs.length - 1, autoLeft(area), autoLeft(area) + AUTO_COLUMN.width]);
      values[metric].forEach((row, index) => {
        const [low, high] = [Math.max(0.7, index + 0.5), index + 1.5].map((edge) => Math.round(area.y(edge)));
        for (const [column, from, to] of columns) {
          const shade = Math.round((row[column] / (most || 1)) * SHADES);
          paths[shade] += `M${Math.round(from)} ${low}H${Math.round(to)}V${high}H${Math.round(from)}Z`;
        }
      });
      return [
        bar(area.left, area.top, area.right, area.bottom, "accent", { opacity: 0.03 }),
        paths.map((d, shade) => svg("path.ol-bar", { d, "data-tone": "accent", opacity: (0.9 * shade) / SHADES })),
        cutoffs.includes("auto") &&
          svg("text.ol-tick", { x: across(area, "auto") + 2, y: area.bottom + 15, "text-anchor": "middle" }, "auto"),
      ];
    }

    fill(key, h("div", session.written(metric, 0), h("i.ol-tuner-ramp"), session.written(metric, most)));
    const ticks = [1, 2, 3, 5, 10, 20, 50, 100, 200].filter((top_k) => top_k <= depth);
    plot.draw({
      x: { domain: [Math.min(...numbers), Math.max(...numbers)], title: `Cutoff (${measure.toLowerCase()})` },
      y: { domain: [0.7, depth + 0.5], log: true, title: "top_k", ticks, grid: false },
      marks: cells,
      overlay: (area) => [
        session.marks.map(([name, { top_k, cutoff }]) => dot(across(area, cutoff), area.y(top_k), TONES[name])),
        ring(across(area, session.setting.cutoff), area.y(session.setting.top_k)),
      ],
      tip: (at) => describe(session, settingAt(at), [metric, "recall", "empty", "tokens"]),
      pick: (at) => session.move(settingAt(at)),
      drag: true,
    });
  }
  session.on("move", plot.refresh);
  session.on("grid", () => draw(chosen));
  return card([choice, "at every setting"], plot.el, key);
}

function frontier(session) {
  const plot = chart({ label: "Recall against cost" });
  const [title, key] = [h("span"), h(".ol-tuner-key")];
  const unlabelled = empty("No recall yet", "Mark some hits as relevant under Queries.");
  session.on("move", plot.refresh);
  session.on("grid", () => {
    const { values, cost, frontier: best, metrics, cutoffs, depth } = session.grid;
    fill(title, `Recall against ${metrics[cost].title.toLowerCase()}`);
    for (const part of [plot.el, key]) part.hidden = !values.recall;
    unlabelled.hidden = Boolean(values.recall);
    if (!values.recall) return;
    const most = Math.max(1, values[cost].at(-1)[0]);
    const marked = session.marks.map(([, setting]) => session.value(cost, setting)).filter((value) => value > 0);
    const least = Math.min(most / (4 * depth), ...marked);
    const place = ({ x, y }, setting) => [
      x(Math.max(least, session.value(cost, setting))),
      y(session.value("recall", setting)),
    ];
    const auto = cutoffs.includes("auto") ? values[cost].map((_, row) => ({ top_k: row + 1, cutoff: "auto" })) : [];
    const shown = best.filter((setting) => session.value(cost, setting) >= least);
    const settingAt = ({ px, py }, area) =>
      nearest([...shown, ...auto, session.setting], (setting) => {
        const [x, y] = place(area, setting);
        return Math.hypot(x - px, y - py);
      });
    const curve = (area, settings, tone) =>
      line(
        settings.map((setting) => place(area, setting)),
        tone,
      );
    fill(key, legend([["The best settings", "muted"], ...(auto.length ? [["auto, at each top_k", TONES.auto]] : [])]));
    plot.draw({
      x: { domain: [least, most], log: true, title: `${metrics[cost].title} for each query` },
      y: { domain: [0, 1], title: "Recall" },
      marks: (area) => [curve(area, shown, "muted"), curve(area, auto, TONES.auto)],
      overlay: (area) => [
        session.marks.map(([name, setting]) => {
          const [x, y] = place(area, setting);
          return [dot(x, y, TONES[name]), caption(area, x + 2, Math.min(y + 9, area.bottom - 9), name, TONES[name])];
        }),
        ring(...place(area, session.setting)),
      ],
      tip: (at, area) => describe(session, settingAt(at, area), ["recall", "precision", cost]),
      pick: (at, area) => session.move(settingAt(at, area)),
    });
  });
  return card(title, plot.el, key, unlabelled);
}

export function charts(session) {
  const cards = h(".ol-tuner-charts", distributions(session), heatMap(session), frontier(session));
  const nothing = empty("No queries yet", "Type some under Queries, or pass queries= or runs=.");
  session.on("grid", () => {
    cards.hidden = !session.grid.queries;
    nothing.hidden = !cards.hidden;
  });
  return { el: h(".ol-pane", cards, nothing) };
}
