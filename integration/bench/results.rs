//! What was measured.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;

use crate::tools::Tool;

#[derive(Clone, Copy)]
pub struct Sample {
    pub value: f64,
    pub unit: Unit,
    pub requests: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Seconds,
    Megabytes,
    Count,
}

impl Sample {
    pub fn time(time: Duration) -> Self {
        Self {
            value: time.as_secs_f64(),
            unit: Unit::Seconds,
            requests: None,
        }
    }

    pub fn megabytes(value: f64) -> Self {
        Self {
            value,
            unit: Unit::Megabytes,
            requests: None,
        }
    }

    pub fn count(count: usize) -> Self {
        Self {
            value: count as f64,
            unit: Unit::Count,
            requests: None,
        }
    }

    pub fn of_value(self, value: f64) -> Self {
        Self { value, ..self }
    }

    pub fn with_requests(self, requests: usize) -> Self {
        let requests = Some(requests);
        Self { requests, ..self }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.unit, self.value) {
            (Unit::Megabytes, value) => write!(f, "{value:.1} MB"),
            (Unit::Count, value) => write!(f, "{value}"),
            (Unit::Seconds, value @ ..0.02) => write!(f, "{:.1} ms", value * 1000.0),
            (Unit::Seconds, value @ ..1.0) => write!(f, "{:.0} ms", value * 1000.0),
            (Unit::Seconds, value) => write!(f, "{value:.1} s"),
        }
    }
}

/// One measure at one round-trip time, if it uses a cluster.
pub type Measure = (String, Option<u64>);

#[derive(Default)]
pub struct Results(IndexMap<Measure, BTreeMap<Tool, Vec<Sample>>>);

pub struct Median {
    pub tool: Tool,
    pub sample: Sample,
    pub runs: usize,
}

impl Results {
    pub fn add(&mut self, name: &str, round_trip: Option<u64>, tool: Tool, sample: Sample) {
        let distance = round_trip.map_or(String::new(), |time| format!(" at {time} ms"));
        eprintln!("{name}{distance}: {} {sample}", tool.name());
        let row = self.0.entry((name.to_owned(), round_trip)).or_default();
        row.entry(tool).or_default().push(sample);
    }

    /// The tool's median at the longest round trip of the measure whose name starts so.
    pub fn farthest(&self, name: &str, tool: Tool) -> Option<Sample> {
        let named = self
            .medians()
            .filter(|((measure, _), _)| measure.starts_with(name));
        let (_, medians) = named.max_by_key(|((_, round_trip), _)| *round_trip)?;
        Some(medians.iter().find(|median| median.tool == tool)?.sample)
    }

    /// Each measure, with devloop first. Of an even number of runs, the slower middle one counts.
    pub fn medians(&self) -> impl Iterator<Item = (&Measure, Vec<Median>)> {
        let median = |(tool, samples): (&Tool, &Vec<Sample>)| {
            let mut sorted = samples.clone();
            sorted.sort_by(|a, b| a.value.total_cmp(&b.value));
            Median {
                tool: *tool,
                sample: sorted[sorted.len() / 2],
                runs: sorted.len(),
            }
        };
        (self.0.iter()).map(move |(measure, row)| (measure, row.iter().map(median).collect()))
    }
}
