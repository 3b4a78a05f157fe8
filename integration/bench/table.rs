//! The results as a Markdown table. It can be read back, so one group can be measured again alone.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;
use indexmap::IndexMap;

use crate::results::{Median, Results};
use crate::tools::Tool;

/// Each cell's text, by measure and round trip, then by tool.
pub struct Table(pub IndexMap<(String, String), BTreeMap<Tool, String>>);

impl Table {
    pub fn of(results: &Results) -> Self {
        let mut rows = IndexMap::new();
        for ((name, round_trip), medians) in results.medians() {
            let ours = medians.iter().find(|median| median.tool == Tool::Devloop);
            let cells = medians
                .iter()
                .map(|median| (median.tool, cell(median, ours)));
            let round_trip = round_trip.map_or(String::new(), |time| format!("{time} ms"));
            rows.insert((name.clone(), round_trip), cells.collect());
        }
        Self(rows)
    }

    pub fn parse(markdown: &str) -> Self {
        let row = |line: &str| {
            let mut cells = line.split('|').skip(1).map(|cell| cell.trim().to_owned());
            let measure = (cells.next()?, cells.next()?);
            let cells = Tool::value_variants().iter().copied().zip(cells);
            Some((
                measure,
                cells.filter(|(_, cell)| !cell.is_empty()).collect(),
            ))
        };
        let lines = markdown.lines().filter(|line| line.starts_with('|'));
        Self(lines.skip(2).filter_map(row).collect())
    }

    /// Whole rows are replaced, so that every ratio comes from one run.
    pub fn updated_with(mut self, fresh: Self) -> Self {
        self.0.extend(fresh.0);
        self
    }
}

fn cell(median: &Median, ours: Option<&Median>) -> String {
    let mut parts = vec![median.sample.to_string()];
    let base = ours.filter(|ours| ours.tool != median.tool && ours.sample.value > 0.0);
    parts.extend(base.map(|base| format!("**{:.1}×**", median.sample.value / base.sample.value)));
    parts.extend(median.sample.requests.map(|count| format!("{count} req")));
    parts.push(format!("n={}", median.runs));
    parts.join(", ")
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools = Tool::value_variants();
        let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
        writeln!(f, "| Measure | Round trip | {} |", names.join(" | "))?;
        writeln!(f, "|---|--:|{}", "---|".repeat(tools.len()))?;
        for ((name, round_trip), cells) in &self.0 {
            let cells: Vec<_> = tools
                .iter()
                .map(|tool| cells.get(tool).map_or("", String::as_str))
                .collect();
            writeln!(f, "| {name} | {round_trip} | {} |", cells.join(" | "))?;
        }
        Ok(())
    }
}
