//! A model call while its log is being read.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::RecordedCall;
use crate::schema::{AssistantPart, Usage};

#[derive(Default)]
pub(super) struct LoggedCall {
    pub(super) recorded: RecordedCall,
    /// What the log has that tells this call from others, and that a copy of the call keeps.
    pub(super) key: String,
    /// Whether the key and the usage are enough. A copy off the main thread is known without its reply.
    pub(super) is_key_enough: bool,
}

impl LoggedCall {
    /// Takes `usage` if it is a report: a call with no prompt reported nothing, and counts past
    /// 32 bits are damage.
    pub(super) fn report(&mut self, usage: Usage) {
        if is_report(&usage) {
            self.recorded.usage = Some(usage);
        }
    }

    pub(super) fn has_usage(&self) -> bool {
        self.recorded.usage.is_some()
    }

    /// Gives it its id. Few logs have one of their own, so the reply and the usage take part.
    pub(super) fn finish(mut self, reply: &[AssistantPart]) -> RecordedCall {
        let Some(usage) = self.recorded.usage else { return self.recorded };
        let mut hasher = DefaultHasher::new();
        (&self.key, usage.input_tokens, usage.cache_read_tokens).hash(&mut hasher);
        for part in if self.is_key_enough { &[] } else { reply } {
            match part {
                AssistantPart::Text(text) => text.hash(&mut hasher),
                AssistantPart::Call(call) => {
                    (call.id().as_str(), call.arguments()).hash(&mut hasher);
                }
                _ => {}
            }
        }
        self.recorded.id = Some(hasher.finish());
        self.recorded
    }
}

pub(super) fn is_report(usage: &Usage) -> bool {
    usage.input_tokens > 0 && u32::try_from(usage.total_tokens()).is_ok()
}
