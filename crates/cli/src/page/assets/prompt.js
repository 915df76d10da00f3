// The data that data.rs wrote, and what one model call was shown of it.

const data = JSON.parse(byId("data").textContent);
for (const [index, entry] of data.entries.entries()) {
  entry.index = index;
  // Reasoning that the provider encrypted has no text to show.
  entry.parts = entry.parts.filter(([label, text]) => label !== "(reasoning)" || text.trim() !== "");
}

/** Whether only prompts hold it. */
const isWritten = (entry) => entry.first_call !== undefined;

const preamble = data.entries.slice(0, data.preamble);
const stored = [...preamble, ...data.order.map((index) => data.entries[index])];
// Markers, headers and reminders, which only prompts hold.
const written = data.entries.filter((entry) => isWritten(entry) && entry.original === undefined);

const spans = new Map(data.tree.map((node) => [`${node.msg_id} ${node.span_id}`, node]));
const spanOf = (entry) => (entry?.span_id ? spans.get(`${entry.msg_id} ${entry.span_id}`) : undefined);

/** The record itself, given either it or a clipped copy. */
const wholeOf = (entry) => data.entries[entry.original ?? entry.index];

/** `7.41` for record 41 of message 7, and `7` for the message itself. */
const placeOf = (entry) => [entry.msg_id, entry.record].filter(Boolean).join(".");

const keepsNotes = (entry) => entry.kind === "reply" && entry.parts.some(([label]) => label === "keep_notes");

/** One word for an entry, in its line and for a search. */
const labelOf = (entry) => entry.name ?? entry.note?.replace("_", "-") ?? (keepsNotes(entry) ? "notes" : entry.kind);

/** A call keeps the start of an earlier call's prompt and adds to it, so this walks back. Its history is kept likewise. */
function entriesOf(call, changeOf = (call) => call) {
  const indices = new Array(changeOf(call).kept + changeOf(call).added.length);
  for (let missing = indices.length; missing > 0; call = data.calls[call.previous]) {
    const { kept, added } = changeOf(call);
    for (; missing > kept; missing--) indices[missing - 1] = added[missing - 1 - kept];
  }
  return indices.map((index) => data.entries[index]);
}

class Prompt {
  /** Without a call, as in a conversation that has had none, nothing is shown or folded. */
  constructor(call) {
    this.call = call;
    this.shown = call ? [...preamble, ...entriesOf(call)] : [];
    this.copies = new Map(this.shown.map((entry) => [wholeOf(entry), entry]));
    this.fresh = new Set(this.shown.slice(call?.cached ? preamble.length + call.kept : 0));
    // A recording of the proxy holds rewinds and forks too, so each call says what its history had.
    this.history = call?.history && new Set(entriesOf(call, (call) => call.history).map(wholeOf));
    this.folded = stored.filter((entry) => this.statusOf(entry) === "folded");

    const previous = data.calls[call?.previous];
    const before = new Set(previous ? [...preamble, ...entriesOf(previous)] : []);
    this.added = new Set(this.shown.filter((entry) => !before.has(entry)));
    this.dropped = [...before].filter((entry) => entry.msg_id && !wholeOf(entry).is_withheld && !this.copies.has(wholeOf(entry)));
  }

  /** What this prompt shows of `entry`: itself, a clipped copy, or nothing. */
  copyOf(entry) {
    return this.copies.get(wholeOf(entry));
  }

  statusOf(entry) {
    if (!this.call) return "";
    const copy = this.copyOf(entry);
    if (copy?.is_rewritten) return "rewritten";
    if (copy) return copy.original === undefined ? "shown" : "clipped";
    const { index } = wholeOf(entry);
    if (isWritten(wholeOf(entry))) return "elsewhere";
    if (index === this.call.reply) return "answer";
    if (this.history?.has(wholeOf(entry))) return "folded";
    if (this.history) return index > (this.call.reply ?? Infinity) ? "later" : "elsewhere";
    if (!this.mayShow(entry)) return "apart";
    if (index > this.call.reply) return "later";
    return wholeOf(entry).is_withheld ? "refused" : "folded";
  }

  /** Within its own turn, a chain is shown only the chains that had ended before it began. A separate one is shown no other. */
  mayShow(entry) {
    const [own, other] = [spanOf(data.entries[this.call.reply]), spanOf(entry)];
    if ((own?.separate ?? null) !== (other?.separate ?? null)) return false;
    return !own || !other || own === other || own.msg_id !== other.msg_id || own.began >= other.seen_from;
  }
}
