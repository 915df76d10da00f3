// The view, which the address holds, and the controls that change it.

// `chosen` is the entry that the reader picked. Until they pick one, the page picks for each call.
let view = currentView();
let prompt;
let query;

const list = new RecordList((chosen, { opens }) => {
  go({ chosen }, { replace: !opens });
  if (opens) openDetail(true);
});
const tree = new SpanTree(reveal);
const chart = data.calls.length > 0 ? new Chart(pickCall) : undefined;

/** The view of the address. A reload or Back does not turn the page's pick into the reader's. */
function currentView() {
  const linked = viewAt(location.hash);
  return history.state?.isSuggestion ? { ...linked, chosen: undefined, suggested: linked.chosen } : linked;
}

/** Changes the view. Small steps `replace` the address, so that Back does not retrace each one. */
function go(changes, { replace = false, stepped = false } = {}) {
  view = { ...view, missing: undefined, suggested: undefined, ...changes };
  const address = addressOf(view, render(stepped));
  const method = replace || address === location.hash ? "replaceState" : "pushState";
  history[method]({ isSuggestion: !view.chosen }, "", address);
}

/** On a narrow screen, an open pane lies over the bottom of the page. On a wide one this changes nothing. */
function openDetail(isOpen) {
  const hadFocus = byId("detail-card").contains(document.activeElement);
  const wasSheet = isSheet();
  byId("detail-card").classList.toggle("open", isOpen);
  if (isSheet()) {
    // The list shrinks to fit above the sheet, under its search box.
    byId("records-card").scrollIntoView();
    list.select(list.selected);
  } else if (wasSheet && hadFocus) {
    byId("records").focus({ preventScroll: true });
  }
}

function isSheet() {
  return getComputedStyle(byId("detail-card")).position === "fixed";
}

function pickCall(call, { replace = false } = {}) {
  if (call !== view.call) go({ call }, { replace, stepped: Math.abs(call - view.call) === 1 });
}

/** Selects `entry`, first clearing whatever would hide it. */
function reveal(entry) {
  go({ filter: "all", search: "", chosen: entry });
}

/** Returns the entry that it displays. */
function render(stepped = false) {
  const call = data.calls[view.call];
  if (!prompt || prompt.call !== call || query.text !== view.search) {
    if (!prompt || prompt.call !== call) prompt = new Prompt(call);
    query = new Query(view.search);
    list.filter(prompt, query);
  }
  if (byId("search").value !== view.search) byId("search").value = view.search;
  if (chart) {
    chart.pick(view.call);
    showCallSummary(view.call, prompt);
    showCallCost(view.call);
  }
  list.show(view.filter);
  const entry = view.missing ? undefined : (view.chosen ?? view.suggested ?? suggestion(stepped));
  list.select(entry);
  tree.mark(entry);
  showDetail(entry, prompt, query, go);
  if (view.missing) showMissing(view.missing);
  return entry;
}

/** A search's first hit, what a step to this call added, or else what best tells where the call stands. */
function suggestion(stepped) {
  const { entries } = list;
  if (!query.isEmpty) return entries.find((entry) => placeOf(entry) === view.search.trim()) ?? entries[0];
  const added = entries.find((entry) => prompt.added.has(prompt.copyOf(entry)));
  const marker = entries.findLast((entry) => entry.kind === "marker");
  const reply = entries.find((entry) => entry.index === prompt.call?.reply);
  const conversation = entries.find((entry) => entry.msg_id);
  return (stepped && !prompt.call.fold ? added : undefined) ?? marker ?? reply ?? conversation ?? entries[0];
}

function nextFold() {
  const later = data.calls.findIndex((call, index) => call.fold && index > view.call);
  return later >= 0 ? later : data.calls.findIndex((call) => call.fold);
}

addEventListener("popstate", () => {
  view = currentView();
  render();
  openDetail(Boolean(view.chosen || view.missing));
});
byId("search").addEventListener("input", ({ target: { value: search } }) => {
  // A new search covers everything, since what is sought is often what was folded.
  const filter = query.isEmpty ? "all" : view.filter;
  go({ search, filter, chosen: search.trim() ? undefined : list.selected }, { replace: !query.isEmpty });
});
byId("search").addEventListener("keydown", (event) => {
  if (!event.isComposing && ["Enter", "ArrowDown"].includes(event.key)) byId("records").focus();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") openDetail(false);
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
  byId("search").select();
});
for (const button of byId("filters").children) {
  const { filter } = button.dataset;
  button.addEventListener("click", () => go({ filter, chosen: list.holds(filter, view.chosen) ? view.chosen : undefined }));
}
byId("previous-call").addEventListener("click", () => pickCall(view.call - 1));
byId("next-call").addEventListener("click", () => pickCall(view.call + 1));
byId("next-fold").addEventListener("click", () => go({ call: nextFold(), chosen: undefined }));
byId("next-fold").disabled = nextFold() < 0;
byId("close-detail").addEventListener("click", () => openDetail(false));

showHeading();
showDearest(pickCall);
byId("calls").hidden = byId("filters").hidden = !chart;
render();
openDetail(Boolean(view.chosen || view.missing));
