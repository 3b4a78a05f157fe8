//! Durations, sizes and ports as Docker spells them.

use std::ops::RangeInclusive;
use std::time::Duration;

/// Such as `1m30s`.
pub fn duration(text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let (mut rest, mut seconds) = (Some(text).filter(|text| !text.is_empty())?, 0.0);
    while !rest.is_empty() {
        let (number, after) = leading_number(rest)?;
        rest = after.trim_start_matches(char::is_alphabetic);
        let unit = match &after[..after.len() - rest.len()] {
            "ns" => 1e-9,
            "us" | "µs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            "d" => 86400.0,
            _ => return None,
        };
        seconds += number * unit;
    }
    Duration::try_from_secs_f64(seconds).ok()
}

/// Rounded up, and within what Kubernetes stores.
pub fn whole_seconds(duration: Duration) -> u32 {
    duration.as_secs_f64().ceil().min(i32::MAX.into()) as u32
}

/// `512m` as the quantity `512Mi`. Docker's units are powers of 1024.
pub fn size(text: &str) -> Option<String> {
    let (number, unit) = leading_number(text)?;
    let unit = unit.trim().to_ascii_lowercase();
    let suffix = match unit.trim_end_matches('b').trim_end_matches('i') {
        "" => "",
        "k" => "Ki",
        "m" => "Mi",
        "g" => "Gi",
        "t" => "Ti",
        _ => return None,
    };
    Some(format!("{number}{suffix}"))
}

/// A number of processors as a quantity.
pub fn processors(text: &str) -> Option<String> {
    let (number, _) = leading_number(text).filter(|(_, rest)| rest.is_empty())?;
    Some(number.to_string())
}

fn leading_number(text: &str) -> Option<(f64, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number: f64 = text[..text.len() - rest.len()].parse().ok()?;
    number.is_finite().then_some((number, rest))
}

/// `80` or `8000-8010`.
pub fn port_range(text: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.trim().parse().ok()?..=last.trim().parse().ok()?;
    (*range.start() > 0 && !range.is_empty()).then_some(range)
}

/// Splits the protocol off `53/udp`.
pub fn with_protocol(text: &str) -> Option<(&str, &'static str)> {
    let (ports, written) = text.split_once('/').unwrap_or((text, "tcp"));
    let mut known = ["TCP", "UDP", "SCTP"].into_iter();
    Some((ports, known.find(|it| it.eq_ignore_ascii_case(written))?))
}
