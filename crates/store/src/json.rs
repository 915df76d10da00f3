//! Writes only JSON that can be read back.

use serde::Serialize;
use serde_json::Value;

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

/// Asks the reader itself, unless there are too few brackets for it to refuse.
fn is_too_deep(json: &str) -> bool {
    let mut brackets = json.bytes().filter(|byte| matches!(byte, b'[' | b'{'));
    brackets.nth(DEPTH_LIMIT - 1).is_some() && serde_json::from_str::<Value>(json).is_err()
}
