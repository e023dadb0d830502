"use strict";
// Text from the results reaches the page only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE_ROWS = 100;
const OPEN_ROWS = 10;
const FIRST_CAUSES = 12;

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const ofAge = (age) => (op) => op.findings.some((finding) => finding.age === age);
const VIEWS = new Map([
  ...(data.history ? ["new", "changed", "fixed"].map((age) => [age, ofAge(age)]) : []),
  ["failing", (op) => op.findings.some((finding) => finding.fails)],
  ["mismatching", (op) => op.failures.length > 0],
  ["unsampled", (op) => op.why !== ""],
  ["all", () => true],
]);

// The address holds the view and the filters, so that a link can be shared.
function state() {
  const given = new URLSearchParams(location.hash.slice(1));
  const first = [...VIEWS].find(([name, holds]) => name !== "unsampled" && data.ops.some(holds));
  const view = VIEWS.has(given.get("view")) ? given.get("view") : (first?.[0] ?? "all");
  return { view, search: given.get("search") ?? "", kind: given.get("kind") ?? "", dtype: given.get("dtype") ?? "" };
}

function update(changes) {
  const kept = Object.entries({ ...state(), ...changes }).filter(([, value]) => value);
  location.replace("#" + new URLSearchParams(kept));
}

function searchText(op) {
  op.text ??= [op.op, op.why, ...op.findings.map((finding) => finding.message),
    ...op.failures.flatMap((failure) => [failure.real, failure.subject, failure.note, failure.place])].join("\n").toLowerCase();
  return op.text;
}

function selected({ view, search, kind, dtype }) {
  const words = search.toLowerCase().split(/\s+/);
  const inDtype = (op) => view === "all" || view === "unsampled" ? dtype in op.cells
    : op.cells[dtype]?.[2] > 0 || op.findings.some((finding) => finding.dtypes.includes(dtype));
  return data.ops.filter((op) => VIEWS.get(view)(op) && words.every((word) => searchText(op).includes(word))
    && (!kind || [...op.failures, ...op.findings].some((each) => each.kind === kind)) && (!dtype || inDtype(op)));
}

/** The tokens of `text`, with those marked that `other` doesn't have in the same place. */
function marked(text, other) {
  const [own, others] = [text, other].map((each) => each.match(/\w+|\W/gu) ?? []);
  let start = 0;
  while (start < own.length && own[start] === others[start]) start++;
  let end = 0;
  while (end < Math.min(own.length, others.length) - start && own.at(-1 - end) === others.at(-1 - end)) end++;
  if (own.length === others.length) return own.map((token, i) => token === others[i] ? token : element("mark", "", token));
  const middle = own.slice(start, own.length - end).join("");
  return [own.slice(0, start).join(""), middle && element("mark", "", middle), own.slice(own.length - end).join("")];
}

const field = (label, className, ...content) =>
  element("div", "field " + className, element("span", "", label), element("pre", "", ...content));

function example(failure) {
  // A meta tensor stands for no device, so that label is no difference.
  const subject = data.name.includes("meta.") ? failure.subject.replace(/(?<=[}\d]|conj|neg) meta\b/g, "") : failure.subject;
  const sides = element("div", "sides", field("real", "real", ...marked(failure.real, subject)),
    field("subject", "subject", ...marked(subject, failure.real)));
  return [field("call", "", failure.call), sides, failure.note && field("note", "", failure.note),
    failure.place && field("place", "", failure.place),
    field("repro (--emit python or --emit cpp makes it a standalone program)", "command", failure.repro)];
}

function findingCard(op, finding) {
  const card = element("div", "finding", finding.age && element("span", "badge " + finding.age, finding.age),
    element("code", "", `{${finding.dtypes.join(", ")}}: ${finding.message}`),
    finding.remark && element("span", "quiet", "; " + finding.remark));
  if (!finding.current) return card;
  const failure = op.failures.find((each) => !finding.kind || each.kind === finding.kind);
  if (failure && ["mismatch", "more-often"].includes(finding.type)) card.append(...example(failure));
  card.append(field("the list line that would accept it", "command", finding.accept.join("\n") || "none: remove these dtypes from their line"));
  return card;
}

function details(op, columns) {
  const ofView = op.findings.filter((finding) => finding.age === state().view);
  const listed = ofView.length > 0 ? [] : op.failures.filter((failure) => !op.findings.some((finding) => finding.current && finding.kind === failure.kind));
  const cell = element("td", "", element("p", "quiet", `Kernel: ${op.kernel}.${op.why && " No valid sample: " + op.why}`),
    ...(ofView.length > 0 ? ofView : op.findings).map((finding) => findingCard(op, finding)),
    ...listed.map((failure) => element("div", "finding", element("span", "badge listed", "listed"), element("code", "", failure.kind), ...example(failure))));
  cell.colSpan = columns;
  return element("tr", "details", cell);
}

function matrixCell(op, dtype) {
  const [samples, valid, mismatched] = op.cells[dtype] ?? [0, 0, 0];
  const findings = op.findings.filter((finding) => finding.current && finding.dtypes.includes(dtype));
  const style = findings.some((finding) => finding.fails && finding.type !== "unexpected-pass") ? "fails"
    : findings.some((finding) => finding.type === "unexpected-pass") ? "stale"
    : mismatched > 0 ? "listed" : valid > 0 ? "agrees" : "";
  const cell = element("td", style, mismatched > 0 ? String(mismatched) : valid > 0 ? "\u2713" : "");
  cell.title = `${dtype}: ${samples} samples, ${valid} valid, ${mismatched} mismatched`;
  return cell;
}

function addRow(op, open) {
  const button = element("button", "", op.op);
  const row = element("tr", "op", element("th", "", button), ...data.dtypes.map((dtype) => matrixCell(op, dtype)));
  let shown = null;
  const show = (wanted) => {
    shown?.remove();
    shown = wanted ? details(op, data.dtypes.length + 1) : null;
    if (shown) row.after(shown);
    button.setAttribute("aria-expanded", String(wanted));
  };
  row.addEventListener("click", () => show(!shown));
  byId("matrix").tBodies[0].append(row);
  show(open);
}

// Rows are made a page at a time, so thousands of failing overloads cost no more than a hundred.
let waiting = [];

function addPage(openRows) {
  waiting.splice(0, PAGE_ROWS).forEach((op, i) => addRow(op, i < openRows && op.findings.length + op.failures.length > 0));
  byId("more").hidden = waiting.length === 0;
}

function render() {
  const now = state();
  for (const button of byId("views").children) button.setAttribute("aria-pressed", String(button.value === now.view));
  for (const id of ["search", "kind", "dtype"]) {
    if (document.activeElement !== byId(id)) byId(id).value = now[id];
  }
  waiting = selected(now);
  byId("count").textContent = `${waiting.length} of ${data.ops.length} overloads`;
  byId("empty").hidden = waiting.length > 0;
  byId("matrix").tBodies[0].replaceChildren();
  addPage(now.view === "all" ? 0 : OPEN_ROWS);
}

const GRAVE = ["wrong result", "error"];
const IS_COMPILED = data.causes.some((cause) => cause.consequence);

function effects({ consequence, quirk }) {
  if (!consequence) return [element("span", "quiet", quirk ? "a quirk of the real kernel" : "")];
  const from = { public: consequence.function, internal: "internal op", generated: "generated overload" }[consequence.access];
  const badge = (name, effect) => element("span", "badge " + (GRAVE.includes(effect) ? "fails" : "same"), `${name}: ${effect}`);
  return [badge("aot_eager", consequence.aot_eager), badge("Inductor", consequence.inductor), element("div", "quiet", from)];
}

function causeDetails(cause) {
  const { consequence } = cause;
  const cell = element("td", "", element("div", "finding", ...example(cause.example),
    consequence?.detail ? field("torch.compile", "", consequence.detail) : "",
    consequence?.repro ? field("the program that was run", "command program", consequence.repro) : "",
    field("overloads", "command", cause.ops.join(" "))));
  cell.colSpan = 5;
  return element("tr", "details", cell);
}

function addCauses(count) {
  const body = byId("causes").querySelector("tbody");
  const first = body.querySelectorAll(".cause").length;
  data.causes.slice(first, first + count).forEach((cause, i) => {
    const { what, name, where } = cause.place;
    const button = element("button", "", String(first + i + 1));
    button.setAttribute("aria-expanded", "false");
    const row = element("tr", "cause", element("th", "", button),
      element("td", "", element("span", "badge " + (cause.fails ? "fails" : "listed"), cause.kind)),
      element("td", "", element("span", "quiet", what + " "), element("code", "", name), element("div", "", element("code", "", where ?? ""))),
      element("td", "", element("code", "", cause.ops[0]), element("span", "quiet", cause.ops.length > 1 ? ` and ${cause.ops.length - 1} more` : "")),
      element("td", "", ...effects(cause)));
    row.addEventListener("click", () => {
      const opens = button.getAttribute("aria-expanded") === "false";
      button.setAttribute("aria-expanded", String(opens));
      if (opens) row.after(causeDetails(cause));
      else row.nextSibling.remove();
    });
    body.append(row);
  });
  byId("more-causes").hidden = first + count >= data.causes.length;
}

function startCauses() {
  byId("causes").hidden = data.causes.length === 0;
  byId("summary").textContent = data.summary;
  if (!IS_COMPILED) byId("compiled").textContent = "";
  byId("more-causes").addEventListener("click", () => addCauses(PAGE_ROWS));
  addCauses(FIRST_CAUSES);
}

function start() {
  startCauses();
  byId("name").textContent = "fakecheck " + data.name;
  byId("verdict").textContent = data.outcome;
  byId("verdict").className = data.passed ? "agrees" : "fails";
  byId("totals").textContent = data.totals;
  byId("build").textContent = data.build;
  for (const [change, ops] of Object.entries(data.history ?? {})) {
    if (ops.length > 0) byId("overloads").append(element("details", "", element("summary", "", `Overloads that ${change}: ${ops.length}`), element("pre", "", ops.join("\n"))));
  }
  for (const [view, holds] of VIEWS) {
    const button = element("button", "", `${view} ${data.ops.filter(holds).length}`);
    button.value = view;
    button.addEventListener("click", () => update({ view }));
    byId("views").append(button);
  }
  const kinds = new Set(data.ops.flatMap((op) => op.failures.map((failure) => failure.kind)));
  byId("kind").append(...[...kinds].sort().map((kind) => new Option(kind)));
  byId("dtype").append(...data.dtypes.map((dtype) => new Option(dtype)));
  byId("matrix").tHead.append(element("tr", "", ...["overload", ...data.dtypes].map((name) => element("th", "", name))));
  byId("filters").addEventListener("input", (event) => update({ [event.target.id]: event.target.value }));
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("more").addEventListener("click", () => addPage(0));
  window.addEventListener("hashchange", render);
  render();
}

start();
