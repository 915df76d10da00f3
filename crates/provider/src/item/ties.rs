//! What binds a block to others, which may be many steps away.

use super::{Block, Kind};
use crate::json::Object;

/// A fold never shows a block without the blocks that it names, nor those without it.
#[derive(Default)]
pub(crate) struct Ties {
    /// The ids by which later blocks may name this one.
    pub(crate) ids: Vec<String>,
    /// The ids of the earlier blocks that this one belongs to.
    pub(crate) names: Vec<String>,
    /// What a later block is expected to name, such as a call whose result is still to come.
    pub(crate) awaits: Option<Awaited>,
    /// Whether every later step relies on it, as they do on one that loads a tool.
    pub(crate) lasts: bool,
    /// Whether it stands for all that came before it, which the provider then does not read.
    pub(crate) compacts: bool,
    /// Whether it is a call that the provider's own program made. That reads the result whole.
    pub(crate) is_from_a_program: bool,
    /// Whether it stands for a call that the provider holds, and so does not show the call's id.
    pub(crate) is_held_call: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Awaited {
    pub(crate) id: String,
    /// Whether the provider takes nothing but results until then.
    pub(crate) bars_text: bool,
}

impl Ties {
    /// The ties that a block's ids show. Providers name a block's own `id` or `call_id`, and any other
    /// block in a member that ends in `_id`. So this holds for kinds that we have never seen.
    pub(crate) fn of(block: &Block<'_>) -> Self {
        let mut ties = Self::default();
        match &block.kind {
            Kind::Call(call) => {
                let caller = block.json.object().unwrap_or_default().child("caller");
                ties.ids.extend(call.id.clone());
                ties.names = named_in(&caller);
                ties.is_from_a_program = !ties.names.is_empty();
            }
            Kind::Result(result) => ties.names.extend(result.call_id.clone()),
            Kind::Hosted | Kind::Unknown => {
                let object = block.json.object().unwrap_or_default();
                ties.ids = ["id", "call_id"].iter().filter_map(|key| object.filled(key)).collect();
                ties.names = named_in(&object);
            }
            Kind::Text(_) | Kind::Attachment | Kind::Thought(_) => {}
        }
        ties
    }
}

fn named_in(object: &Object<'_>) -> Vec<String> {
    let members = object.members().filter(|(key, _)| key.ends_with("_id"));
    members.filter_map(|(_, id)| id.text()).collect()
}
