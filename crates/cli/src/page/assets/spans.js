// The tree of turns and spans. It is one stop for Tab, and the arrow keys move within it.

class SpanTree {
  constructor(onReveal) {
    const list = byId("spans");
    this.buttons = data.tree.map((node) => {
      const button = node.span_id ? SpanTree.span(node) : SpanTree.turn(node);
      button.tabIndex = -1;
      button.addEventListener("click", () => onReveal(data.entries[node.entry]));
      list.append(element("li", "", button));
      return button;
    });
    list.addEventListener("keydown", (event) => {
      const from = this.buttons.indexOf(event.target);
      const index = movedBy(event, from, this.buttons.length, ["ArrowUp", "ArrowDown"]);
      if (index === undefined) return;
      event.preventDefault();
      this.buttons[index].focus();
      this.buttons[index].click();
    });
    this.mark();
  }

  static turn({ msg_id, label }) {
    const button = element("button", "turn", element("b", "", msg_id), element("span", "name", label || "(no text)"));
    button.title = label;
    return button;
  }

  static span({ span_id, label, state, depth, records }) {
    const name = element("span", "name", state === "succeeded" ? label : `${label} (${state})`);
    const button = element("button", `span ${state}`, name, element("span", "count", counted(records, "record")));
    button.style.setProperty("--depth", depth);
    button.title = `Span ${span_id}: ${state}`;
    return button;
  }

  /** Highlights the turn or span that `entry` belongs to. */
  mark(entry) {
    const index = data.tree.findIndex((node) => node.msg_id === entry?.msg_id && node.span_id === entry?.span_id);
    if (this.current) Object.assign(this.current, { ariaCurrent: false, tabIndex: -1 });
    this.current = this.buttons[Math.max(0, index)];
    if (this.current) Object.assign(this.current, { ariaCurrent: index >= 0, tabIndex: 0 });
  }
}
