//! Statements as one HTML file. It has no script, so it reads the same in a preview or on paper.

use std::path::Path;

use anyhow::Result;
use foldback::replay::{Group, Grouping, Sums};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::{Otherwise, Part, Statement, dollars, name_of, parts_of, unpriced};
use crate::out_file::OutFile;
use crate::terminal::{grouped, one_line};

const STYLE: &str = concat!(include_str!("../page/assets/colours.css"), include_str!("page.css"));
const MOST_ROWS: usize = 10;

#[derive(Serialize)]
struct Page<'a> {
    style: &'a str,
    sections: Vec<Section<'a>>,
}

/// One statement.
#[derive(Serialize)]
struct Section<'a> {
    source: &'a str,
    method: &'a str,
    closing: Vec<&'a str>,
    is_forecast: bool,
    total: &'a Sums,
    parts: Vec<Part>,
    days: Vec<Group<'a>>,
    /// The amount at the top of the chart of days.
    top: f64,
    rankings: Vec<Ranking>,
    unpriced: Option<String>,
}

/// The dearest groups of one kind.
#[derive(Serialize)]
struct Ranking {
    by: Grouping,
    rows: Vec<Row>,
    /// How many groups are not among the rows.
    others: usize,
}

#[derive(Serialize)]
struct Row {
    name: String,
    /// What tells a conversation from the others, since its name is often only an id.
    facts: Vec<String>,
    #[serde(flatten)]
    sums: Sums,
}

pub(crate) fn write_page(statements: &[Statement<'_>], out: &Path) -> Result<()> {
    let sections = statements.iter().map(Statement::section).collect();
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.add_filter("dollars", dollars);
    templates.add_filter("grouped", grouped_count);
    // The ending of its name has the template escape every value as HTML.
    templates.add_template("page.html", include_str!("page.html"))?;
    let html =
        templates.get_template("page.html")?.render(Serde(&Page { style: STYLE, sections }))?;
    OutFile::create(out)?.write(html.as_bytes())
}

impl Statement<'_> {
    fn section(&self) -> Section<'_> {
        let mut days = self.spending.by(Grouping::Day);
        days.retain(|day| !day.name.is_empty() && day.sums.cost_usd.is_some());
        let amounts = days.iter().flat_map(|Group { sums, .. }| {
            sums.cost_usd.into_iter().chain(sums.otherwise_usd.map(|otherwise| otherwise.high))
        });
        let rankings = [Grouping::Conversation, Grouping::Model, Grouping::Project, Grouping::Key];
        Section {
            source: self.source,
            method: self.method,
            closing: self.closing.lines().collect(),
            is_forecast: self.otherwise == Otherwise::WithFolding,
            total: self.spending.total(),
            parts: parts_of(self.spending.total()),
            top: round_up(amounts.fold(0.0, f64::max)),
            days,
            rankings: rankings.into_iter().filter_map(|by| self.ranking(by)).collect(),
            unpriced: unpriced(self.spending),
        }
    }

    /// `None` if no call says which group it is in, as a log's calls do not of their key.
    fn ranking(&self, by: Grouping) -> Option<Ranking> {
        let groups = self.spending.by(by);
        if groups.iter().all(|group| group.name.is_empty()) {
            return None;
        }
        let rows = groups.iter().take(MOST_ROWS).map(|group| {
            let facts =
                if by == Grouping::Conversation { self.facts(group.name) } else { Vec::new() };
            Row { name: name_of(group), facts, sums: group.sums }
        });
        Some(Ranking { by, rows: rows.collect(), others: groups.len().saturating_sub(MOST_ROWS) })
    }

    fn facts(&self, conversation: &str) -> Vec<String> {
        let Some(call) = self.spending.first_call(conversation) else { return Vec::new() };
        let facts = [Grouping::Day, Grouping::Model, Grouping::Project].map(|by| by.group_of(call));
        facts.iter().filter(|fact| !fact.is_empty()).map(|fact| one_line(fact, 300)).collect()
    }
}

fn grouped_count(count: u64) -> String {
    grouped(count)
}

/// The next amount at or above this one whose half is a round figure too.
fn round_up(amount: f64) -> f64 {
    let amount = amount.max(0.001);
    let power = 10_f64.powf(amount.log10().floor());
    let steps = [1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0].into_iter();
    steps.map(|step| step * power).find(|&top| top >= amount).unwrap_or(10.0 * power)
}
