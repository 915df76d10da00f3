//! A statement as text for a terminal.

use foldback::replay::Sums;

use super::{Statement, dollars, dollars_or_dash, name_of, parts_of, unpriced};
use crate::terminal::{Palette, Style, grouped};

impl Statement<'_> {
    /// A line for each group, and the total.
    pub(crate) fn text(&self, palette: Palette) -> String {
        let headings = [
            "calls",
            "input",
            "cached",
            "output",
            "spent",
            self.otherwise.heading(),
            self.by.name(),
        ];
        let mut rows = vec![headings.map(str::to_owned)];
        rows.extend(
            self.spending.by(self.by).iter().map(|group| cells(&group.sums, name_of(group))),
        );
        rows.push(cells(self.spending.total(), "total".to_owned()));
        self.text_around(&rows, palette)
    }

    /// A table whose first row is its headings, whose last is its total, and whose last column holds
    /// names. Below it stand where the money went, the method and the closing words.
    pub(crate) fn text_around<const N: usize>(
        &self,
        rows: &[[String; N]],
        palette: Palette,
    ) -> String {
        let mut text = String::new();
        for (index, line) in aligned(rows, N - 1).into_iter().enumerate() {
            text += &match index {
                0 => palette.paint(Style::Dim, line),
                _ if index == rows.len() - 1 => palette.paint(Style::Bold, line),
                _ => line,
            };
            text.push('\n');
        }
        let parts = parts_of(self.spending.total()).into_iter();
        let parts: Vec<_> = parts
            .map(|part| format!("{} {} ({:.0}%)", part.name, dollars(part.usd), part.percent))
            .collect();
        let went = (!parts.is_empty()).then(|| format!("Where it went: {}.", parts.join(", ")));
        for sentence in went.into_iter().chain(unpriced(self.spending)) {
            text += &format!("\n{}\n", wrapped(&sentence));
        }
        text += &format!("\n{}\n", palette.paint(Style::Dim, wrapped(self.method)));
        if !self.closing.is_empty() {
            text += &format!("\n{}\n", palette.paint(Style::Bold, wrapped(self.closing)));
        }
        text
    }
}

fn cells(sums: &Sums, name: String) -> [String; 7] {
    let cached = 100.0 * sums.cache_read_tokens as f64 / sums.input_tokens.max(1) as f64;
    [
        grouped(sums.calls()),
        grouped(sums.input_tokens),
        format!("{cached:.0}%"),
        grouped(sums.output_tokens),
        dollars_or_dash(sums.cost_usd),
        dollars_or_dash(sums.otherwise_usd.map(|otherwise| otherwise.likely)),
        name,
    ]
}

/// A line for each row. The column `names` is aligned to the left, and the figures to the right.
pub(crate) fn aligned<const N: usize>(rows: &[[String; N]], names: usize) -> Vec<String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            if column == names { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// Breaks the first line between words, to fit 80 columns. Later lines are commands, and stay whole.
pub(crate) fn wrapped(text: &str) -> String {
    let mut given = text.lines();
    let mut lines = Vec::<String>::new();
    for word in given.next().unwrap_or_default().split(' ') {
        match lines.last_mut().filter(|line| line.len() + word.len() < 80) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines.extend(given.map(|command| format!("  {command}")));
    lines.join("\n")
}
