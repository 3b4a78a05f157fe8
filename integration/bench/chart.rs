//! The results as a bar chart: each timed measure that has a peer, on a scale of its own.

use crate::results::{Median, Results, Unit};
use crate::tools::Tool;

const WIDTH: usize = 760;
const BARS_START: f64 = 100.0;
const LONGEST_BAR: f64 = 570.0;
const LINE: usize = 19;

pub fn svg(results: &Results) -> String {
    let farthest = results.medians().filter_map(|((_, time), _)| *time).max();
    let (mut shapes, mut y) = (String::new(), 0);
    for ((name, round_trip), medians) in results.medians() {
        let is_timed = medians.iter().all(|it| it.sample.unit == Unit::Seconds);
        if medians.len() < 2 || !is_timed || (round_trip.is_some() && *round_trip != farthest) {
            continue;
        }
        y += LINE + 9;
        let distance = round_trip.map_or(String::new(), |time| format!(", {time} ms round trip"));
        let title = name.replace('`', "");
        shapes += &format!("<text x='12' y='{y}' font-weight='bold'>{title}{distance}</text>\n");
        let slowest = medians.iter().map(|it| it.sample.value).fold(0.0, f64::max);
        for median in &medians {
            y += LINE;
            shapes += &bar(median, slowest, y);
        }
    }
    let height = y + LINE;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
         font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n{shapes}</svg>\n"
    )
}

fn bar(Median { tool, sample, .. }: &Median, slowest: f64, y: usize) -> String {
    let length = (sample.value / slowest * LONGEST_BAR).max(1.0);
    let colour = if *tool == Tool::Devloop {
        "#0969da"
    } else {
        "#afb8c1"
    };
    format!(
        "<text x='24' y='{y}'>{}</text>\
         <rect x='{BARS_START}' y='{}' width='{length:.0}' height='14' fill='{colour}'/>\
         <text x='{:.0}' y='{y}'>{sample}</text>\n",
        tool.name(),
        y - 12,
        BARS_START + length + 6.0,
    )
}
