//! The table as a bar chart: each timed measure that has a peer, on a scale of its own.

use crate::table::Table;
use crate::tools::Tool;

const WIDTH: usize = 760;
const BARS_START: f64 = 100.0;
const LONGEST_BAR: f64 = 570.0;
const LINE: usize = 19;

pub fn svg(table: &Table) -> String {
    let (mut shapes, mut y) = (String::new(), 0);
    for ((name, round_trip), cells) in &table.0 {
        let times: Vec<_> = cells
            .iter()
            .filter_map(|(tool, cell)| Some((*tool, time_in(cell)?)))
            .collect();
        if times.len() < 2 || round_trip == "0 ms" {
            continue;
        }
        y += LINE + 9;
        let distance = if round_trip.is_empty() {
            String::new()
        } else {
            format!(", {round_trip} round trip")
        };
        shapes += &format!("<text x='12' y='{y}' font-weight='bold'>{name}{distance}</text>\n");
        let slowest = times
            .iter()
            .map(|(_, (_, seconds))| *seconds)
            .fold(0.0, f64::max);
        for (tool, (label, seconds)) in times {
            y += LINE;
            shapes += &bar(tool, label, seconds / slowest, y);
        }
    }
    let height = y + LINE;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
         font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n{shapes}</svg>\n"
    )
}

/// The time that a cell starts with, as written and in seconds.
fn time_in(cell: &str) -> Option<(&str, f64)> {
    let label = cell.split(", ").next()?;
    let (number, unit) = label.split_once(' ')?;
    let scale = match unit {
        "s" => 1.0,
        "ms" => 0.001,
        _ => return None,
    };
    Some((label, number.parse::<f64>().ok()? * scale))
}

fn bar(tool: Tool, label: &str, share: f64, y: usize) -> String {
    let length = (share * LONGEST_BAR).max(1.0);
    let colour = if tool == Tool::Devloop {
        "#0969da"
    } else {
        "#afb8c1"
    };
    format!(
        "<text x='24' y='{y}'>{}</text>\
         <rect x='{BARS_START}' y='{}' width='{length:.0}' height='14' fill='{colour}'/>\
         <text x='{:.0}' y='{y}'>{label}</text>\n",
        tool.name(),
        y - 12,
        BARS_START + length + 6.0,
    )
}
