// The list of records. Only the lines in view exist as elements.

const LINE_HEIGHT = 26;
const PREVIEW_CHARACTERS = 240;
const STATUS_LABELS = {
  folded: "folded",
  clipped: "clipped",
  rewritten: "changed",
  refused: "refused",
  answer: "this call's reply",
  apart: "another chain",
  elsewhere: "another call",
};

/** The start of an entry, or the text around its first hit. */
function previewOf(entry, query) {
  for (const [, text] of readableParts(entry)) {
    const hit = query.firstIn(text);
    if (hit > 30) return `…${text.slice(hit - 20, hit + PREVIEW_CHARACTERS)}`;
    if (hit >= 0) return text.slice(0, PREVIEW_CHARACTERS);
  }
  if (entry.kind === "tools") return entry.parts.map(([name]) => name).join(", ");
  const parts = readableParts(entry).map(([label, text]) => `${label} ${text.slice(0, PREVIEW_CHARACTERS)}`);
  return parts.join(" ").slice(0, PREVIEW_CHARACTERS);
}

class RecordList {
  constructor(onSelect) {
    this.node = byId("records");
    this.entries = [];
    this.node.addEventListener("scroll", () => this.draw());
    this.node.addEventListener("click", (event) => {
      const line = event.target.closest(".line");
      if (line) onSelect(this.entries[line.dataset.position], { opens: true });
    });
    this.node.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && this.selected) return onSelect(this.selected, { opens: true });
      const from = this.entries.indexOf(this.selected);
      const position = movedBy(event, from, this.entries.length, ["ArrowUp", "ArrowDown"]);
      if (position === undefined) return;
      event.preventDefault();
      onSelect(this.entries[position], { opens: false });
    });
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  /** Works out what each filter lists. */
  filter(prompt, query) {
    const matching = (entries) => [...entries].filter((entry) => query.matches(entry));
    // Markers quote the records and each other, so a search lists other calls' only as a last resort.
    const found = matching(query.isEmpty ? stored : [...stored, ...written.filter((entry) => prompt.copyOf(entry))]);
    const all = found.length > 0 ? found : matching(written);
    const lists = { shown: matching(prompt.shown), new: matching(prompt.added), folded: matching(prompt.folded), all };
    Object.assign(this, { prompt, query, lists });
  }

  holds(filter, entry) {
    return entry !== undefined && this.lists[filter].some((listed) => wholeOf(listed) === wholeOf(entry));
  }

  show(filter) {
    for (const button of byId("filters").children) {
      button.ariaPressed = button.dataset.filter === filter;
      button.firstElementChild.textContent = grouped(this.lists[button.dataset.filter].length);
    }
    this.entries = this.lists[filter];
    byId("lines").style.height = `${this.entries.length * LINE_HEIGHT}px`;
    byId("found").textContent = this.footing(filter);
  }

  footing(filter) {
    if (!this.query.isEmpty) {
      const markers = this.entries.filter((entry) => entry.kind === "marker").length;
      return `Found in ${counted(this.entries.length - markers, "record")}${markers ? ` and ${counted(markers, "marker")}` : ""}.`;
    }
    if (this.entries.length === 0) return "Nothing to list.";
    const tokens = this.entries.reduce((sum, entry) => sum + entry.tokens, 0);
    const sent = this.prompt.call?.tokens;
    const calibrated = filter === "shown" && tokens !== sent ? `, or ${grouped(sent)} as the log's provider counts` : "";
    return `These add up to ${counted(tokens, "token")}${calibrated}.`;
  }

  /** Highlights the line of `entry`, and scrolls no more than it takes to see it. If it has none, nothing moves. */
  select(entry) {
    const position = entry ? this.entries.findIndex((listed) => wholeOf(listed) === wholeOf(entry)) : -1;
    this.selected = this.entries[position];
    if (this.selected) {
      const top = position * LINE_HEIGHT;
      const { scrollTop, clientHeight } = this.node;
      const nearest = clamp(scrollTop, top + LINE_HEIGHT - clientHeight, top);
      const isFar = Math.abs(nearest - scrollTop) > LINE_HEIGHT;
      this.node.scrollTop = isFar ? top - LINE_HEIGHT * Math.floor(clientHeight / LINE_HEIGHT / 3) : nearest;
    }
    this.node.setAttribute("aria-activedescendant", this.selected ? `entry-${this.selected.index}` : "");
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.node.scrollTop / LINE_HEIGHT) - 10);
    const entries = this.entries.slice(first, first + Math.ceil(this.node.clientHeight / LINE_HEIGHT) + 20);
    byId("lines").replaceChildren(...entries.map((entry, offset) => this.line(entry, first + offset)));
  }

  line(entry, position) {
    const [status, copy, span] = [this.prompt.statusOf(entry), this.prompt.copyOf(entry), spanOf(entry)];
    const chain = span?.depth > 0 ? [element("span", "chain", span.label)] : [];
    const line = element(
      "div",
      `line ${entry.kind} ${status}`,
      element("span", "place", placeOf(entry)),
      element("span", "kind", labelOf(entry)),
      element("span", "text", ...chain, ...this.query.marked(previewOf(entry, this.query))),
      element("span", "status", STATUS_LABELS[status] ?? ""),
      element("span", "tokens", grouped(entry.tokens)),
    );
    line.classList.toggle("error", entry.is_error === true);
    line.classList.toggle("notes", keepsNotes(entry));
    line.classList.toggle("fresh", this.prompt.fresh.has(copy));
    line.classList.toggle("new", this.prompt.added.has(copy));
    line.id = `entry-${entry.index}`;
    line.role = "option";
    line.ariaSelected = entry === this.selected;
    line.ariaPosInSet = position + 1;
    line.ariaSetSize = this.entries.length;
    line.dataset.position = position;
    Object.assign(line.style, { top: `${position * LINE_HEIGHT}px`, height: `${LINE_HEIGHT}px` });
    line.style.setProperty("--depth", span?.depth ?? 0);
    return line;
  }
}
