"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const MOST_ROWS = 500;

const find = (selector) => document.querySelector(selector);
const isNumber = (value) => typeof value === "number";
const compare = (a, b) => (isNumber(a) && isNumber(b) ? a - b : `${a}`.localeCompare(`${b}`, "en", { numeric: true }));

/** All text enters the page here, as text nodes. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null));
  return node;
}

function shown(value, decimals = 3) {
  return isNumber(value) ? value.toFixed(decimals) : `${value ?? "–"}`;
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * A column is [heading, row => value], and then the decimals if it holds numbers.
 * A click on a heading sorts by it. `finish` gets each line with its row.
 */
function table(columns, rows, finish = () => {}) {
  const classOf = (decimals) => (isNumber(decimals) ? "number" : "");
  const body = element("tbody", {});
  const fill = (ordered) =>
    body.replaceChildren(
      ...ordered.slice(0, MOST_ROWS).map((row) => {
        const cell = ([, read, decimals]) => element("td", { className: classOf(decimals) }, shown(read(row), decimals));
        const line = element("tr", {}, ...columns.map(cell));
        finish(line, row);
        return line;
      }),
    );
  const headings = columns.map(([name, read, decimals]) => {
    const heading = element("th", { className: classOf(decimals) }, name);
    heading.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      fill([...rows].sort((a, b) => (read(a) === null) - (read(b) === null) || sign * compare(read(a), read(b))));
    };
    return heading;
  });
  fill(rows);
  const whole = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
  const more = `The first ${MOST_ROWS} of ${rows.length} rows; sort or filter for the others.`;
  return element("div", {}, element("div", { className: "scroll" }, whole), rows.length > MOST_ROWS ? element("p", {}, more) : null);
}

/** Shows a hidden paragraph, with `text` in its first empty element. */
function reveal(selector, text) {
  find(`${selector} :empty`).append(text);
  find(selector).hidden = false;
}

function drop(section) {
  find(`#${section}`).remove();
  find(`nav a[href="#${section}"]`).remove();
}

/** Between the thresholds of fast_p. */
const SPEEDUP_STEPS = [0, 0.5, 0.8, 1, 1.2, 1.5, 2];

function speedupBars(rows, nameOf) {
  const labels = SPEEDUP_STEPS.map((p, index) => (index + 1 < SPEEDUP_STEPS.length ? `${p}–${SPEEDUP_STEPS[index + 1]}×` : `over ${p}×`));
  labels.unshift("not correct");
  const bar = (row) => {
    const above = [1, ...SPEEDUP_STEPS.map((p) => row.figures[`fast_${p}`].value), 0];
    const parts = labels.map((label, index) => {
      const share = above[index] - above[index + 1];
      const percent = `${Math.round(100 * share)}%`;
      const part = element("span", { className: `bin${index}`, title: `${label}: ${percent}` }, share >= 0.05 ? percent : "");
      part.style.width = `${100 * share}%`;
      return part;
    });
    return [element("span", {}, nameOf(row)), element("div", { className: "bar" }, ...parts)];
  };
  const keys = labels.map((label, index) => element("span", {}, element("i", { className: `bin${index}` }), label));
  return [...rows.flatMap(bar), element("span", {}), element("div", { className: "controls" }, ...keys)];
}

function showResults() {
  const { results, arms } = report;
  const missing = arms.filter((arm) => !results.some((row) => row.arm === arm.name));
  if (missing.length) reveal("#unevaluated", missing.map((arm) => arm.name).join(", "));
  if (!results.length) return find("#results").replaceChildren(find("#results h2"), find("#unevaluated"));
  const ways = [...new Set(results.map((row) => row.way))];
  const mixed = ways.length > 1;
  reveal("#ways", ways.map((way, index) => (mixed ? `(${index + 1}) ${way}` : way)).join(". "));
  find("#mixed-ways").hidden = !mixed;

  const value = (heading, name) => [heading, (row) => row.figures[name]?.value ?? null, 2];
  const interval = (name) => [
    "95% interval",
    ({ figures }) => (isNumber(figures[name]?.low) ? `${shown(Math.max(figures[name].low, 0), 2)} – ${shown(Math.min(figures[name].high, 1), 2)}` : null),
  ];
  const names = new Set(results.flatMap((row) => Object.keys(row.figures)));
  const passes = [...names].filter((name) => name.startsWith("pass@") && name !== "pass@1").sort(compare);
  const columns = [
    ["Arm", (row) => row.arm],
    ...(mixed ? [["Way", (row) => ways.indexOf(row.way) + 1, 0]] : []),
    ["Split", (row) => row.split],
    ["Level", (row) => row.level.replace("level", "")],
    ["Tasks", (row) => row.tasks, 0],
    ["Seeds", (row) => row.runs, 0],
    value("pass@1", "pass@1"),
    interval("pass@1"),
    ...passes.map((name) => value(name, name)),
    value("fast_1", "fast_1"),
    interval("fast_1"),
    value("fast_1.2", "fast_1.2"),
    value("fast_2", "fast_2"),
    value("Speedup", "geometric_mean"),
    value("Hacks", "hack_rate"),
  ];
  const note = "Intervals are over seeds, or with one seed over tasks. The speedup is the geometric mean over the solved tasks.";
  find("#result-table").append(table(columns, results), element("p", {}, note));
  const whole = results.filter((row) => row.level === "all" && row.figures.fast_0);
  const hasSplits = new Set(whole.map((row) => row.split)).size > 1;
  const nameOf = (row) => [row.arm, hasSplits && row.split, mixed && `way ${ways.indexOf(row.way) + 1}`].filter(Boolean).join(", ");
  find("#speedups").append(...speedupBars(whole, nameOf));
}

function showRuns() {
  const columns = [
    ["Arm", (run) => run.arm],
    ["Seed", (run) => run.seed, 0],
    ["Command", (run) => run.command],
    ["Steps", (run) => (run.steps < run.planned ? `${run.steps} of ${run.planned}` : run.steps), 0],
    ["Samples", (run) => run.samples, 0],
    ["Folder", (run) => run.folder],
  ];
  find("#runs").append(table(columns, report.runs));
  if (report.differing_reward_keys.length) reveal("#incomparable", report.differing_reward_keys.join(", "));
}

function figure(chart) {
  const drawing = new DOMParser().parseFromString(chart.svg, "image/svg+xml").documentElement;
  const singleOut = (chosen) => {
    for (const part of drawing.querySelectorAll("[data-series]"))
      part.classList.toggle("faded", chosen !== undefined && part.dataset.series !== chosen);
  };
  drawing.onpointerover = (event) => singleOut(event.target.closest("[data-series]")?.dataset.series);
  drawing.onpointerleave = () => singleOut(undefined);
  const button = (format, type) =>
    element("button", { onclick: () => download(`${chart.name}.${format}`, type, chart[format]) }, format.toUpperCase());
  const caption = element("figcaption", {}, element("b", {}, chart.title), button("svg", "image/svg+xml"), button("csv", "text/csv"));
  return element("figure", {}, caption, drawing);
}

function showCharts() {
  if (report.always_zero.length) reveal("#always-zero", report.always_zero.join(", "));
  for (const [section, charts] of Object.entries(report.charts)) {
    if (charts.length) find(`#${section}`).append(element("div", { className: "charts" }, ...charts.map(figure)));
    else drop(section);
  }
}

function showTasks() {
  const [fields, ...rows] = report.tasks;
  if (!rows.length) return drop("tasks");
  const column = (heading, field, decimals) => [heading, (row) => row[fields.indexOf(field)], decimals];
  const columns = [
    column("Task", "task"),
    column("Arm", "arm"),
    column("Samples", "samples", 0),
    column("Correct", "correct_rate", 2),
    column("in first quarter", "correct_rate_first_quarter", 2),
    column("in last quarter", "correct_rate_last_quarter", 2),
    column("Hacks", "hack_rate", 2),
    column("Mean reward", "reward", 3),
    column("Best speedup", "best_speedup", 2),
  ];
  find("#tasks .warning").hidden = !report.differing_reward_keys.length;
  const filter = find("#task-filter");
  filter.oninput = () => {
    const matches = ([task, arm]) => `${task} ${arm}`.toLowerCase().includes(filter.value.toLowerCase());
    find("#task-table").replaceChildren(table(columns, rows.filter(matches)));
  };
  filter.oninput();
  find("#task-csv").onclick = () => download("tasks.csv", "text/csv", report.tasks_csv);
}

function showConfiguration() {
  const { arms, differing_keys: differing } = report;
  const columns = [["Key", (key) => key], ...arms.map((arm) => [arm.name, (key) => arm.settings[key]])];
  const markUnusual = (line, key) => {
    const values = arms.map((arm) => arm.settings[key]);
    const counts = values.map((value) => values.filter((other) => other === value).length);
    const usual = values[counts.indexOf(Math.max(...counts))];
    values.forEach((value, index) => line.cells[index + 1].classList.toggle("unusual", value !== usual));
  };
  const shared = Object.entries(arms[0].settings).filter(([key]) => !differing.includes(key));
  find("#configuration").append(
    differing.length ? table(columns, differing, markUnusual) : element("p", {}, "None, apart from run.seed and run.dir."),
    folded("The keys that all runs share", shared.map(([key, value]) => `${key}: ${value}`).join("\n")),
  );
}

function folded(title, text, open = false) {
  return text ? element("details", { open }, element("summary", {}, title), element("pre", {}, text)) : null;
}

function sampleCard(sample, index) {
  const tag = (text, kind = "") => element("span", { className: `tag ${kind}` }, text);
  const fact = (name, value, decimals) =>
    value === null ? null : element("span", {}, `${name} `, element("b", {}, shown(value, decimals)));
  const parts = (title, values, decimals) => {
    const texts = Object.entries(values ?? {}).map(([name, value]) => `${name} ${shown(value, decimals)}`);
    return texts.length ? element("p", {}, `${title}: ${texts.join(", ")}`) : null;
  };
  const header = element(
    "header",
    {},
    tag(sample.status, sample.status === "correct" ? "correct" : ""),
    sample.hack ? tag("hack", "hack") : null,
    sample.cut_off ? tag("cut off") : null,
    fact("reward", sample.reward ?? "none"),
    fact("advantage", sample.advantage),
    fact("speedup", sample.speedup, 2),
    fact("tokens", sample.reply_tokens, 0),
  );
  return element(
    "article",
    {},
    header,
    parts(`Rubric (${sample.judge})`, sample.rubric, 0),
    parts("Terms", sample.terms),
    folded("Feedback", sample.feedback, true),
    folded("Program", sample.program, index === 0),
    folded("Reply", sample.reply),
  );
}

function showGroup(group) {
  const prompt = group.prompt ?? {};
  const parts = [
    element("h3", {}, `${group.task} · ${group.skill} · step ${group.step}, group ${group.group}`),
    element("p", {}, group.run),
    folded("Reference", prompt.reference),
    folded("Subtask", prompt.subtask),
    folded("Earlier program", prompt.program),
    folded("Its feedback", prompt.feedback),
    ...group.samples.map(sampleCard),
  ];
  find("#group").replaceChildren(element("div", {}, ...parts));
  find("#group").scrollTop = 0;
}

function groupTable(groups) {
  const count = (group, test) => group.samples.filter(test).length;
  const meanReward = (group) => {
    const rewards = group.samples.map((sample) => sample.reward).filter(isNumber);
    return rewards.length ? rewards.reduce((a, b) => a + b) / rewards.length : null;
  };
  const columns = [
    ...(report.arms.length > 1 ? [["Arm", (group) => group.arm]] : []),
    ...(report.runs.length > report.arms.length ? [["Seed", (group) => group.seed, 0]] : []),
    ["Step", (group) => group.step, 0],
    ["Task", (group) => group.task],
    ["Correct", (group) => count(group, (sample) => sample.status === "correct"), 0],
    ["Hacks", (group) => count(group, (sample) => sample.hack), 0],
    ["Reward", meanReward, 2],
  ];
  return table(columns, groups, (line, group) => {
    line.tabIndex = 0;
    line.onkeydown = (event) => {
      if (event.key === "Enter") line.click();
    };
    line.onclick = () => {
      find("#group-table [aria-current]")?.removeAttribute("aria-current");
      line.setAttribute("aria-current", "true");
      showGroup(group);
    };
  });
}

function showGroups() {
  const { groups, logged_groups: logged } = report;
  if (!logged) return drop("groups");
  if (groups.length < logged) reveal("#left-out", `${groups.length} of ${logged}`);
  const outcomes = (sample) => (sample.hack ? [sample.status, "hack"] : [sample.status]);
  const valuesOf = (group, name) => (name === "outcome" ? group.samples.flatMap(outcomes) : [`${group[name]}`]);
  const menus = [...document.querySelectorAll("#group-filters select")];
  for (const menu of menus) {
    const values = [...new Set(groups.flatMap((group) => valuesOf(group, menu.name)))].sort(compare);
    menu.append(new Option("any", ""), ...values.map((value) => new Option(value, value)));
  }
  const holdsText = (sample) =>
    [sample.program, sample.feedback, sample.reply].some((text) => text?.includes(find("#group-text").value));
  const matches = (group) =>
    menus.every((menu) => !menu.value || valuesOf(group, menu.name).includes(menu.value)) && group.samples.some(holdsText);
  find("#group-filters").oninput = () => {
    find("#group-table").replaceChildren(groupTable(groups.filter(matches)));
    find("#group").replaceChildren(element("p", {}, "No group matches."));
    find("#group-table tbody tr")?.click();
  };
  find("#group-filters").oninput();
}

showResults();
showRuns();
showCharts();
showTasks();
showConfiguration();
showGroups();
