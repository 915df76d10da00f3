//! The ledger's two kinds of traffic. Folded requests are compared with sending everything, and observed
//! ones with folding, so no sum ever holds both.

use foldback::replay::{PriceBook, Spending, Sums};
use foldback::store::LedgerEntry;

use super::pricer::Pricer;
use crate::spending::dollars;

pub(crate) struct Accounts {
    pricer: Pricer,
    pub(crate) folded: Spending,
    pub(crate) observed: Spending,
}

impl Accounts {
    pub(crate) fn new(book: PriceBook) -> Self {
        Self {
            pricer: Pricer::new(book),
            folded: Spending::default(),
            observed: Spending::default(),
        }
    }

    /// Takes entries in order of time.
    pub(crate) fn add(&mut self, entry: &LedgerEntry) {
        let account = if entry.observed.is_some() { &mut self.observed } else { &mut self.folded };
        account.add(&self.pricer.price(entry));
    }
}

/// What folding did to the cost of folded requests, if any has a price.
pub(crate) fn verdict(total: &Sums) -> Option<String> {
    let (spent, unfolded) = (total.cost_usd?, total.otherwise_usd?.likely);
    Some(if dollars(spent) == dollars(unfolded) {
        "Folding saved nothing.".to_owned()
    } else if spent < unfolded {
        format!("Folding saved at most {}.", dollars(unfolded - spent))
    } else {
        format!("Folding saved nothing, and added at least {}.", dollars(spent - unfolded))
    })
}

/// What folding would have done to the cost of observed requests, if any has a price.
pub(crate) fn forecast(total: &Sums) -> Option<String> {
    let (spent, folded) = (total.cost_usd?, total.otherwise_usd?);
    let saved = folded.taken_from(spent);
    let [likely, least, most] = [saved.likely.abs(), saved.low, saved.high].map(dollars);
    let percent = if spent > 0.0 { 100.0 * saved.likely.abs() / spent } else { 0.0 };
    let sentence = if dollars(spent) == dollars(folded.likely) {
        "Folding would have saved nothing.".to_owned()
    } else if saved.likely > 0.0 {
        format!("Folding would have saved about {likely} ({percent:.0}%).")
    } else {
        format!("Folding would have added about {likely} ({percent:.0}%).")
    };
    if least == most {
        return Some(sentence);
    }
    Some(format!(
        "{sentence} The saving runs from {least} to {most}, by how much a live model reads again."
    ))
}
