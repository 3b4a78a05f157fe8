//! The results as a Markdown table.

use crate::results::{Median, Results};
use crate::tools::Tool;

pub fn markdown(results: &Results) -> String {
    let mut table = String::from(
        "| Measure | Round trip | Tool | Median | Times devloop's | Requests | Runs |\n\
         |---|--:|---|--:|--:|--:|--:|\n",
    );
    for ((name, round_trip), medians) in results.medians() {
        let round_trip = round_trip.map_or(String::new(), |time| format!("{time} ms"));
        let mut heading = format!("{name} | {round_trip}");
        let ours = medians.iter().find(|median| median.tool == Tool::Devloop);
        for median in &medians {
            let Median { tool, sample, runs } = median;
            let base = ours.filter(|ours| ours.tool != *tool && ours.sample.value > 0.0);
            let ratio = base.map(|base| format!("{:.1}", sample.value / base.sample.value));
            let requests = sample.requests.map(|count| count.to_string());
            table += &format!(
                "| {heading} | {} | {sample} | {} | {} | {runs} |\n",
                tool.name(),
                ratio.unwrap_or_default(),
                requests.unwrap_or_default(),
            );
            heading = " | ".into();
        }
    }
    table
}
