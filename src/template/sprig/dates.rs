//! Times and durations.

use gotmpl::Value;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};

use crate::template::functions::{Args, Function, Outcome, pattern, text};
use crate::template::time_layout::{format_time, parse_time};

/// How Go prints a time.
const PRINTED: &str = "2006-01-02 15:04:05.999999999 -0700 MST";
/// What Sprig gives for text that does not fit its layout.
const NO_TIME: &str = "0001-01-01 00:00:00 +0000 UTC";
const DAY: &str = "2006-01-02";

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    ("now", 0, |_| printed(&Zoned::now())),
    ("toDate", 2, |a| parse_time(&a.text(0), &a.text(1)).map_or(text(NO_TIME), |time| printed(&time))),
    ("date", 2, |a| in_zone(&a.text(0), &a.0[1], "Local")),
    ("dateInZone", 3, |a| in_zone(&a.text(0), &a.0[1], &a.text(2))),
    ("date_in_zone", 3, |a| in_zone(&a.text(0), &a.0[1], &a.text(2))),
    ("htmlDate", 1, |a| in_zone(DAY, &a.0[0], "Local")),
    ("htmlDateInZone", 2, |a| in_zone(DAY, &a.0[0], &a.text(1))),
    ("dateModify", 2, modify),
    ("date_modify", 2, modify),
    ("unixEpoch", 1, |a| text(time(&a.0[0])?.timestamp().as_second().to_string())),
    ("ago", 1, ago),
];

#[rustfmt::skip]
pub const METHODS: [&str; 17] = [
    "Format", "String", "UTC", "Local", "Unix", "UnixMilli", "UnixMicro", "UnixNano", "Year", "Month",
    "Day", "YearDay", "Weekday", "Hour", "Minute", "Second", "Nanosecond",
];

/// None if the receiver is no time, or has no such method.
pub fn method(receiver: &str, name: &str, args: &Args) -> Option<Outcome> {
    let time = parse_time(PRINTED, receiver)?;
    let number = match (name, args.0) {
        ("Format", [_]) => return Some(text(format_time(&args.text(0), &time))),
        (_, [_, ..]) => return None,
        ("String", _) => return Some(text(receiver)),
        ("UTC", _) => return Some(printed(&time.with_time_zone(TimeZone::UTC))),
        ("Local", _) => return Some(printed(&time.with_time_zone(TimeZone::system()))),
        ("Month", _) => return Some(text(format_time("January", &time))),
        ("Weekday", _) => return Some(text(format_time("Monday", &time))),
        ("Unix", _) => time.timestamp().as_second(),
        ("UnixMilli", _) => time.timestamp().as_millisecond(),
        ("UnixMicro", _) => time.timestamp().as_microsecond(),
        ("UnixNano", _) => time.timestamp().as_nanosecond() as i64,
        ("Year", _) => time.year().into(),
        ("Day", _) => time.day().into(),
        ("YearDay", _) => time.day_of_year().into(),
        ("Hour", _) => time.hour().into(),
        ("Minute", _) => time.minute().into(),
        ("Second", _) => time.second().into(),
        ("Nanosecond", _) => time.subsec_nanosecond().into(),
        _ => return None,
    };
    Some(Ok(Value::Int(number)))
}

fn printed(time: &Zoned) -> Outcome {
    text(format_time(PRINTED, time))
}

fn time(value: &Value) -> Result<Zoned, String> {
    let time = value.as_str().and_then(|text| parse_time(PRINTED, text));
    time.ok_or_else(|| "it takes a time, such as `now` or `toDate` gives".to_owned())
}

/// A number counts seconds since 1970. As in Sprig, anything else but a time is now.
fn moment(value: &Value) -> Result<Timestamp, String> {
    match value {
        Value::Int(seconds) => Timestamp::from_second(*seconds).map_err(|error| error.to_string()),
        _ => Ok(time(value).map_or_else(|_| Timestamp::now(), |time| time.timestamp())),
    }
}

/// As in Sprig, an unknown zone is UTC.
fn in_zone(layout: &str, value: &Value, zone: &str) -> Outcome {
    let zone = match zone {
        "Local" => TimeZone::system(),
        name => TimeZone::get(name).unwrap_or(TimeZone::UTC),
    };
    text(format_time(layout, &moment(value)?.to_zoned(zone)))
}

/// As in Sprig, text that is no duration changes nothing.
fn modify(args: &Args) -> Outcome {
    let moved = time(&args.0[1])?.checked_add(duration(&args.text(0)).unwrap_or_default());
    printed(&moved.map_err(|error| error.to_string())?)
}

/// Go's form, such as `-1h30m` or `1.5s`, which has no days.
fn duration(written: &str) -> Option<SignedDuration> {
    let mut rest = written.strip_prefix(['-', '+']).unwrap_or(written);
    let term = pattern("^([0-9.]+)(ns|us|µs|ms|s|m|h)").ok()?;
    let mut nanoseconds = 0.0;
    while !rest.is_empty() {
        let (whole, [amount, unit]) = term.captures(rest)?.extract();
        let scale = match unit {
            "h" => 3600e9,
            "m" => 60e9,
            "s" => 1e9,
            "ms" => 1e6,
            "ns" => 1.0,
            _ => 1e3,
        };
        nanoseconds += amount.parse::<f64>().ok()? * scale;
        rest = &rest[whole.len()..];
    }
    let sign = if written.starts_with('-') { -1.0 } else { 1.0 };
    (nanoseconds < i64::MAX as f64)
        .then(|| SignedDuration::from_nanos((sign * nanoseconds).round() as i64))
}

fn ago(args: &Args) -> Outcome {
    let elapsed = Timestamp::now().duration_since(moment(&args.0[0])?);
    let seconds = elapsed.as_secs_f64().round() as i64;
    let (sign, seconds) = (if seconds < 0 { "-" } else { "" }, seconds.abs());
    text(match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, s) => format!("{sign}{s}s"),
        (0, m, s) => format!("{sign}{m}m{s}s"),
        (h, m, s) => format!("{sign}{h}h{m}m{s}s"),
    })
}
