//! Text as editors and shells save it: UTF-8, or UTF-16 with a byte-order mark.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use encoding_rs::UTF_8;

pub(crate) const NOT_TEXT: &str = "this is not UTF-8 text; save it as UTF-8";

pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    // No text holds NUL, and many files that are not text would pass without this.
    ensure!(!is_malformed && !text.contains('\0'), NOT_TEXT);
    Ok(text)
}
