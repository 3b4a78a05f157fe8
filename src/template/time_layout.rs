//! Formats and reads a time by a Go layout, in which the parts of 2 January 2006, 15:04:05 stand for the real ones.

use jiff::Zoned;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};

/// Each word with its `strftime` form. Longer words come before those that they start with.
const WORDS: [(&str, &str); 22] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("_2006", "_%Y"),
    ("002", "%j"),
    ("__2", "%_j"),
    ("_2", "%e"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
];
const HALVES_OF_DAY: [(&str, &str); 2] = [("PM", "%p"), ("pm", "%P")];
const OFFSETS: [&str; 5] = ["07:00:00", "070000", "07:00", "0700", "07"];

enum Part<'a> {
    /// Its `strftime` form.
    Word(&'static str),
    /// With `z`, UTC is written `Z`.
    Offset {
        form: &'static str,
        z: bool,
    },
    /// Such as `.000`, which keeps trailing zeros, or `.999`, which drops them.
    Fraction(&'a str),
    Literal(char),
}

pub fn format_time(layout: &str, time: &Zoned) -> String {
    let is_unnamed = time
        .time_zone()
        .to_fixed_offset()
        .is_ok_and(|it| !it.is_zero());
    let text_of = |part| match part {
        // Go calls a zone that has no name by its offset.
        Part::Word("%Z") if is_unnamed => time.strftime("%z").to_string(),
        Part::Word(form) => time.strftime(form).to_string(),
        Part::Offset { z: true, .. } if time.offset().is_zero() => "Z".to_owned(),
        Part::Offset { form, .. } => {
            let full = time.strftime("%::z").to_string();
            let kept = full.chars().filter(|c| *c != ':' || form.contains(':'));
            kept.take(form.len() + 1).collect()
        }
        Part::Fraction(form) => {
            let point = &form[..1];
            let mut shown = format!("{point}{:09}", time.subsec_nanosecond());
            shown.truncate(form.len());
            match form.ends_with('9') {
                true => shown.trim_end_matches('0').trim_end_matches(point).into(),
                false => shown,
            }
        }
        Part::Literal(c) => c.to_string(),
    };
    parts(layout).map(text_of).collect()
}

/// A time that names no zone is local. What the layout lacks is the start of the year 0.
pub fn parse_time(layout: &str, mut text: &str) -> Option<Zoned> {
    let (mut form, mut fields) = (String::new(), String::new());
    let (mut nanoseconds, mut offset, mut is_utc) = (0, None, false);
    let mut parts = parts(layout).peekable();
    while let Some(part) = parts.next() {
        let takes_fraction = match part {
            Part::Fraction(_) => true,
            // Seconds may have a fraction that the layout does not show.
            Part::Word("%S") => !matches!(parts.peek(), Some(Part::Literal('.' | ','))),
            _ => false,
        };
        match part {
            Part::Word("%Z") => {
                let name = take(&mut text, |c| c.is_ascii_alphanumeric() || "+-".contains(c));
                is_utc = matches!(name, "UTC" | "GMT");
            }
            Part::Word(word) => {
                let (_, length) = BrokenDownTime::parse_prefix(word, text).ok()?;
                let (field, rest) = text.split_at_checked(length)?;
                (form, fields, text) = (form + word + "|", fields + field + "|", rest);
            }
            Part::Offset { z: true, .. } if text.starts_with('Z') => {
                (is_utc, text) = (true, &text[1..]);
            }
            Part::Offset { form, .. } => {
                let (written, rest) = text.split_at_checked(form.len() + 1)?;
                let digits = format!("{:0<7}", written.replace(':', ""));
                (offset, text) = (BrokenDownTime::parse("%z", digits).ok()?.offset(), rest);
            }
            Part::Literal(c) => text = text.strip_prefix(c)?,
            Part::Fraction(_) => {}
        }
        if let Some(rest) = text.strip_prefix(['.', ',']).filter(|_| takes_fraction) {
            text = rest;
            let digits = take(&mut text, |c| c.is_ascii_digit());
            nanoseconds = format!("{digits:0<9.9}").parse().ok()?;
        }
    }
    let read = BrokenDownTime::parse(form, fields).ok();
    let read = read.filter(|_| text.is_empty())?;
    let date = read.to_date().or_else(|_| {
        let (month, day) = (read.month().unwrap_or(1), read.day().unwrap_or(1));
        jiff::civil::Date::new(read.year().unwrap_or(0), month, day)
    });
    let [hour, minute, second] =
        [read.hour(), read.minute(), read.second()].map(|it| it.unwrap_or(0));
    let time = jiff::civil::Time::new(hour, minute, second, nanoseconds).ok()?;
    let civil = date.ok()?.to_datetime(time);
    let local = || civil.to_zoned(TimeZone::system()).ok();
    match offset {
        None | Some(Offset::UTC) if is_utc => civil.to_zoned(TimeZone::UTC).ok(),
        None => local(),
        // Offsets from before standard time have seconds, which few layouts show.
        Some(offset) => (local().filter(|it| it.offset().seconds() / 60 == offset.seconds() / 60))
            .or_else(|| civil.to_zoned(offset.to_time_zone()).ok()),
    }
}

fn take<'a>(text: &mut &'a str, is_wanted: impl Fn(char) -> bool) -> &'a str {
    let rest = text.trim_start_matches(is_wanted);
    let taken = &text[..text.len() - rest.len()];
    *text = rest;
    taken
}

fn parts(mut layout: &str) -> impl Iterator<Item = Part<'_>> {
    std::iter::from_fn(move || {
        let mut letters = layout.chars();
        let literal = (Part::Literal(letters.next()?), letters.as_str());
        let special = word(layout).or_else(|| offset(layout));
        let (part, rest) = special.or_else(|| fraction(layout)).unwrap_or(literal);
        layout = rest;
        Some(part)
    })
}

fn word(layout: &str) -> Option<(Part<'_>, &str)> {
    WORDS.iter().chain(&HALVES_OF_DAY).find_map(|(word, form)| {
        let after = layout.strip_prefix(word)?;
        let is_other_word =
            matches!(*word, "Jan" | "Mon") && after.starts_with(|c: char| c.is_ascii_lowercase());
        (!is_other_word).then_some((Part::Word(form), after))
    })
}

fn offset(layout: &str) -> Option<(Part<'_>, &str)> {
    let (digits, z) = (layout.strip_prefix(['-', 'Z'])?, layout.starts_with('Z'));
    (OFFSETS.into_iter())
        .find_map(|form| Some((Part::Offset { form, z }, digits.strip_prefix(form)?)))
}

fn fraction(layout: &str) -> Option<(Part<'_>, &str)> {
    let digits = layout.strip_prefix(['.', ','])?;
    let filler = digits.chars().next().filter(|c| matches!(c, '0' | '9'))?;
    let after = Some(digits.trim_start_matches(filler))
        .filter(|after| !after.starts_with(|c: char| c.is_ascii_digit()))?;
    Some((Part::Fraction(&layout[..layout.len() - after.len()]), after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layouts_give_what_go_gives() {
        let time: Zoned = "2027-03-04T17:08:09.12+00:00[UTC]".parse().unwrap();
        let cases = [
            ("2006-01-02_15-04-05.999_MST", "2027-03-04_17-08-09.12_UTC"),
            ("20060102T150405.000Z0700", "20270304T170809.120Z"),
            (
                "Monday Jan _2 3:4:5pm 06 002",
                "Thursday Mar  4 5:8:9pm 27 063",
            ),
            ("Month é -07:00 2006.01.02", "Month é +00:00 2027.03.04"),
        ];
        for (layout, expected) in cases {
            assert_eq!(format_time(layout, &time), expected);
        }
        for layout in crate::yaml::fuzz::mutations(&cases.map(|(layout, _)| layout), 500) {
            let text = format_time(&format!("x{layout}"), &time);
            assert!(parse_time(&format!("y{layout}"), &text).is_none());
            let _ = parse_time(&format!("x{layout}"), &text);
        }
    }
}
