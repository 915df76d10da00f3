// A query is a list of words. An entry matches if it holds them all, in any case and with any form of quotes.

const MAX_MARKS = 500;
const ESCAPES = { n: "\n", t: "\t", r: "\r", b: "\b", f: "\f" };
const QUOTES = [/['‘’ʼ]/g, /["“”„]/g];

/** A pattern for `word` as it is, in which a straight quote and its curly forms match each other. */
function patternOf(word) {
  let pattern = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  for (const forms of QUOTES) pattern = pattern.replace(forms, forms.source);
  return pattern;
}

const withUnicode = (text) => text.replace(/\\u([\da-f]{4})/gi, (_, code) => String.fromCharCode(parseInt(code, 16)));

function isJson(text) {
  try {
    return /^\s*[{["]/.test(text) && JSON.parse(text) !== undefined;
  } catch {
    return false;
  }
}

/** JSON with the escapes in its strings turned into what they stand for. Other text is unchanged. */
function readable(text) {
  if (!text.includes("\\") || !isJson(text)) return text;
  return text.replace(/\\(u[\da-f]{4}|.)/gi, (escape, code) => (code.length > 1 ? withUnicode(escape) : (ESCAPES[code] ?? code)));
}

function readableParts(entry) {
  return (entry.readable ??= entry.parts.map(([label, text]) => [label, readable(text)]));
}

/** Every form in which a person may look for an entry's text. */
function searchedTexts(entry) {
  const forms = () => [labelOf(entry), ...entry.parts.flat(), ...readableParts(entry).map(([, text]) => withUnicode(text))];
  return (entry.searched ??= [...new Set(forms())]);
}

class Query {
  constructor(text) {
    this.text = text;
    const words = text.split(/\s+/).filter(Boolean);
    const patterns = words.map(patternOf);
    this.words = words.map((word, index) => ({ word, pattern: new RegExp(patterns[index], "i") }));
    this.any = new RegExp(patterns.join("|"), "gi");
    this.isEmpty = words.length === 0;
  }

  matches(entry) {
    return this.words.every(({ word, pattern }) => word === placeOf(entry) || searchedTexts(entry).some((text) => pattern.test(text)));
  }

  /** Where the first word is found in `text`, or -1. */
  firstIn(text) {
    return this.isEmpty ? -1 : text.search(this.any);
  }

  /** `text` as strings and <mark> elements. */
  marked(text) {
    const pieces = [];
    let done = 0;
    for (const hit of this.isEmpty ? [] : text.matchAll(this.any)) {
      if (pieces.length >= 2 * MAX_MARKS) break;
      pieces.push(text.slice(done, hit.index), element("mark", "", hit[0]));
      done = hit.index + hit[0].length;
    }
    return [...pieces, text.slice(done)];
  }
}
