use foldback_schema::{Place, TokenMemo};
use serde::{Deserialize, Serialize};

use crate::stored::is_default;

/// A few words from a folded step, which a digest may show.
///
/// A state holds a few hundred, so their fields are stored under one letter each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Excerpt {
    /// The step or message that it comes from.
    #[serde(rename = "p")]
    pub(crate) place: Place,
    /// How many steps had been folded before that one.
    #[serde(rename = "s")]
    pub(crate) step: u32,
    /// Its position among that step's excerpts.
    #[serde(rename = "o", skip_serializing_if = "is_default")]
    pub(crate) order: u16,
    /// If it adds to an action of its step, the `order` of that action.
    #[serde(rename = "a", skip_serializing_if = "is_default")]
    pub(crate) adds_to: Option<u16>,
    /// How useful it is while it is new.
    #[serde(rename = "w")]
    pub(crate) worth: u16,
    /// The percentage of its worth that it keeps however old it gets.
    #[serde(rename = "l")]
    pub(crate) lasting: u8,
    /// Whether it tells of a change, which matters each time that it is made.
    #[serde(rename = "c", skip_serializing_if = "is_default")]
    pub(crate) is_change: bool,
    /// Whether it matters only until its turn has been answered.
    #[serde(rename = "x", skip_serializing_if = "is_default")]
    pub(crate) ends_with_turn: bool,
    /// The words.
    #[serde(rename = "t")]
    pub(crate) text: String,
    /// Where a token counter keeps its size.
    #[serde(skip)]
    pub(crate) memo: TokenMemo,
}
