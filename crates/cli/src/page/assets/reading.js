// Keeps the reader's place when the pane's text changes between a clip, an excerpt and the whole.
//
// Each block of the pane has its part's whole `text`, and the `start` of what it displays of that.

/** The box of the character at `offset` among those that `block` displays, or of its last one. */
function boxOf(block, offset) {
  const nodes = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  for (let node; (node = nodes.nextNode()); offset -= node.length) {
    if (offset >= node.length) continue;
    const range = new Range();
    range.setStart(node, offset);
    range.setEnd(node, offset + 1);
    return range.getBoundingClientRect();
  }
  const { bottom } = block.getBoundingClientRect();
  return { top: bottom, bottom };
}

/** The first character in view: its part, that part's text, its offset there, and its height in the pane. */
function readingPlace(pane) {
  const [blocks, { top }] = [[...pane.querySelectorAll("pre")], pane.getBoundingClientRect()];
  const part = blocks.findIndex((block) => block.getBoundingClientRect().bottom > top);
  if (part < 0) return undefined;
  const block = blocks[part];
  let [low, high] = [0, block.textContent.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (boxOf(block, middle).bottom > top) high = middle;
    else low = middle + 1;
  }
  return { part, text: block.text, offset: block.start + low, height: boxOf(block, low).top - top };
}

/** Where a place is in another form of its text. Both forms have the same start and the same end, and what lies between leads to the gap. */
function offsetIn(text, place) {
  const shortest = Math.min(text.length, place.text.length);
  let [start, end] = [0, 0];
  while (start < shortest && text[start] === place.text[start]) start++;
  if (place.offset < start) return place.offset;
  while (end < shortest - start && text.at(-1 - end) === place.text.at(-1 - end)) end++;
  const fromEnd = place.text.length - place.offset;
  return fromEnd <= end ? text.length - fromEnd : start;
}

function scrollToPlace(pane, place) {
  const block = pane.querySelectorAll("pre")[place?.part];
  if (!block) return;
  const { top } = boxOf(block, Math.max(0, offsetIn(block.text, place) - block.start));
  pane.scrollTop += top - pane.getBoundingClientRect().top - place.height;
}
