// The pane that holds one entry's whole text.

// Laying out megabytes takes seconds, so a longer text waits for a click.
const DETAIL_CHARACTERS = 50_000;

const TITLES = {
  tools: "Tool definitions",
  system: "System prompt",
  user: "User message",
  reply: "Model's reply",
  result: "Result",
  note: "Note",
  marker: "Marker",
  header: "Header of a trace",
  reminder: "Reminder to keep notes",
  settings: "The rest of the request",
  other: "Item",
};

function action(label, onClick) {
  const button = element("button", "", label);
  button.addEventListener("click", onClick);
  return button;
}

/** Copies the text as it was written, escapes included. */
async function copy(entry) {
  const named = ([label, text]) => (label && entry.parts.length > 1 ? `${label}\n${text}` : text);
  try {
    await navigator.clipboard.writeText(entry.parts.map(named).join("\n\n"));
    byId("copy").textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(byId("detail"));
    byId("copy").textContent = "Selected";
  }
}

/**
 * A block of `text`. If that is only an excerpt, which holds the place that is being read or else the
 * first hit, a button to show the rest joins `actions`.
 */
function textBlock(text, query, actions, reading) {
  const wanted = reading ? offsetIn(text, reading) : query.firstIn(text);
  const start = text.length > DETAIL_CHARACTERS ? Math.max(0, wanted - 1000) : 0;
  const block = element("pre", "", ...query.marked(text.slice(start, start + DETAIL_CHARACTERS)));
  Object.assign(block, { text, start });
  if (text.length > DETAIL_CHARACTERS) {
    const button = action(`This is an excerpt. Show all ${grouped(text.length)} characters`, () => {
      const reading = readingPlace(byId("detail"));
      block.replaceChildren(...query.marked(text));
      block.start = 0;
      button.remove();
      scrollToPlace(byId("detail"), reading);
    });
    actions.append(button);
  }
  return block;
}

/** Buttons that lead from an entry to its other form, and to the call that it belongs to. */
function links(entry, prompt, go) {
  const [whole, shown, buttons] = [wholeOf(entry), prompt.copyOf(entry), []];
  if (entry.is_rewritten) buttons.push(action("This was changed. Show it as it first was", () => go({ chosen: whole })));
  else if (entry !== whole) buttons.push(action("This is a clip. Show the whole record", () => go({ chosen: whole })));
  else if (shown && shown !== whole) buttons.push(action(`Show how this call ${shown.is_rewritten ? "changed" : "clipped"} it`, () => go({ chosen: shown })));
  const call = shown && entry.first_call !== undefined ? -1 : (entry.first_call ?? data.calls.findIndex((it) => it.reply === entry.index));
  if (call >= 0) {
    const chosen = entry.first_call === undefined ? undefined : entry;
    buttons.push(action(`Show the prompt of call ${grouped(call + 1)}`, () => go({ call, filter: "shown", search: "", chosen })));
  }
  return buttons;
}

function showMissing(sought) {
  byId("detail-title").textContent = "Not found";
  byId("detail").append(element("p", "", `This page has no ${sought}.`));
}

function showDetail(entry, prompt, query, go) {
  const pane = byId("detail");
  const [before, scrollTop] = [pane.dataset.shows, pane.scrollTop];
  const other = data.entries[parseInt(before)];
  const isOtherForm = entry && other && entry !== other && wholeOf(entry) === wholeOf(other);
  const reading = isOtherForm ? readingPlace(pane) : undefined;
  const hadFocus = pane.contains(document.activeElement);
  pane.dataset.shows = `${entry?.index} ${query.text}`;
  pane.replaceChildren();
  Object.assign(byId("copy"), { hidden: !entry, textContent: "Copy", onclick: () => copy(entry) });
  byId("detail-title").textContent = byId("detail-facts").textContent = "";
  if (!entry) return;

  const label = labelOf(entry);
  byId("detail-title").textContent = TITLES[entry.kind] + (label === entry.kind ? "" : `: ${label}`);
  const status = prompt.statusOf(entry);
  const facts = [entry.is_error && "error", placeOf(entry), counted(entry.tokens, "token"), ["folded", "refused"].includes(status) && status];
  byId("detail-facts").textContent = facts.filter(Boolean).join(" · ");

  const actions = element("p", "actions");
  pane.append(actions);
  const parts = readableParts(entry);
  for (const [index, [name, text]] of parts.entries()) {
    // Plain text needs a heading only to end that of the part before.
    const label = name || (parts[index - 1]?.[0] ? "(text)" : "");
    if (label) pane.append(element("h3", "", ...query.marked(label)));
    pane.append(textBlock(text, query, actions, reading?.part === index ? reading : undefined));
  }
  actions.append(...links(entry, prompt, go));

  // The button that was pressed is gone.
  if (hadFocus) pane.focus({ preventScroll: true });

  if (reading) return scrollToPlace(pane, reading);
  const hit = pane.querySelector("mark");
  const atHit = hit ? hit.offsetTop - pane.offsetTop - pane.clientHeight / 3 : 0;
  pane.scrollTop = pane.dataset.shows === before ? scrollTop : atHit;
}
