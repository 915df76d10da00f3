//! Where the money went, as a table, a page or JSON. `replay` reports logs this way, and `usage` the
//! proxy's ledger.

mod flags;
mod page;
mod table;

use foldback::replay::{Group, Grouping, Spending, Sums};
use serde::{Serialize, Serializer};

use crate::terminal::{counted, grouped, one_line};
pub(crate) use flags::{PriceFlags, Scope};
pub(crate) use page::write_page;
pub(crate) use table::{aligned, wrapped};

/// Some calls' spending, with the words that go around it.
#[derive(Clone, Copy)]
pub(crate) struct Statement<'a> {
    /// Where the calls come from.
    pub(crate) source: &'a str,
    pub(crate) spending: &'a Spending,
    /// What each line of the table, and each of the JSON's `groups`, sums.
    pub(crate) by: Grouping,
    pub(crate) otherwise: Otherwise,
    /// How the figures come about.
    pub(crate) method: &'a str,
    /// What to conclude, if anything. Lines after the first are commands.
    pub(crate) closing: &'a str,
}

/// What the spending is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Otherwise {
    /// A forecast for calls that were not folded.
    WithFolding,
    /// An upper bound for calls that were.
    SendingEverything,
}

impl Otherwise {
    fn heading(self) -> &'static str {
        match self {
            Self::WithFolding => "with folding",
            Self::SendingEverything => "unfolded, at most",
        }
    }
}

impl Serialize for Statement<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Json<'a> {
            source: &'a str,
            method: &'a str,
            otherwise: Otherwise,
            by: Grouping,
            total: &'a Sums,
            groups: Vec<Group<'a>>,
            unpriced: Vec<Group<'a>>,
        }
        let &Self { source, spending, by, otherwise, method, .. } = self;
        let (total, groups, unpriced) = (spending.total(), spending.by(by), spending.unpriced());
        Json { source, method, otherwise, by, total, groups, unpriced }.serialize(serializer)
    }
}

/// A sentence that names the models with no price, if there are any.
pub(crate) fn unpriced(spending: &Spending) -> Option<String> {
    let models = spending.unpriced().into_iter().map(|Group { name, sums, .. }| {
        let name = if name.is_empty() { "an unnamed model".to_owned() } else { one_line(name, 60) };
        format!("{name} ({})", counted(sums.calls(), "call"))
    });
    let models: Vec<_> = models.collect();
    (!models.is_empty()).then(|| {
        format!(
            "No price is known, so no money is counted, for {}. Give one with --price \
             MODEL=IN,OUT or a newer --price-list, or price every call as one model with --prices.",
            models.join(", ")
        )
    })
}

/// US dollars to the cent, or to four places for less than ten cents.
pub(crate) fn dollars(amount: f64) -> String {
    let (sign, size) = (if amount <= -0.000_05 { "-" } else { "" }, amount.abs());
    if (0.000_05..0.1).contains(&size) {
        return format!("{sign}${size:.4}");
    }
    let cents = (size * 100.0).round() as u64;
    format!("{sign}${}.{:02}", grouped(cents / 100), cents % 100)
}

/// A dash for an amount that is not known.
pub(crate) fn dollars_or_dash(amount: Option<f64>) -> String {
    amount.map_or("-".to_owned(), dollars)
}

fn name_of(group: &Group<'_>) -> String {
    if group.name.is_empty() { "(not known)".to_owned() } else { one_line(group.name, 300) }
}

/// One of the things that the money paid for.
#[derive(Serialize)]
struct Part {
    name: &'static str,
    meaning: &'static str,
    usd: f64,
    percent: f64,
}

fn parts_of(sums: &Sums) -> Vec<Part> {
    let Some(charges) = sums.parts_usd.filter(|charges| charges.total() > 0.0) else {
        return Vec::new();
    };
    let part =
        |name, meaning, usd| Part { name, meaning, usd, percent: 100.0 * usd / charges.total() };
    vec![
        part("prefix", "The system prompt and the tools, sent with every call.", charges.prefix),
        part("history", "The conversation so far, which folding shortens.", charges.history),
        part(
            "expired caches",
            "The extra cost of sending it all again after a pause.",
            charges.expired,
        ),
        part("output", "The replies, with their reasoning.", charges.output),
    ]
}
