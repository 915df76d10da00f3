//! Writes only JSON that can be read back.

use serde::Serialize;

use crate::{StoreError, StoreErrorKind};

/// serde_json refuses to read anything that is nested this deep, though it will write it.
const DEPTH_LIMIT: usize = 128;

pub(crate) fn encode(value: &impl Serialize) -> Result<String, StoreError> {
    let json = serde_json::to_string(value).map_err(|error| {
        StoreError::new(StoreErrorKind::Other, format!("an entry cannot be stored: {error}"))
    })?;
    if is_too_deep(&json) {
        let message = format!(
            "an entry holds JSON nested {DEPTH_LIMIT} deep, which could not be read back; \
             flatten the tool's data, or return it as a string"
        );
        return Err(StoreError::new(StoreErrorKind::Other, message));
    }
    Ok(json)
}

fn is_too_deep(json: &str) -> bool {
    let (mut depth, mut in_string) = (0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string && depth + 1 == DEPTH_LIMIT => return true,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
    }
    false
}
