//! Formats a time by a Go layout, in which the parts of 2 January 2006, 15:04:05 stand for the real ones.

use jiff::Zoned;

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

pub fn format_time(layout: &str, time: &Zoned) -> String {
    let (mut text, mut rest) = (String::new(), layout.chars());
    loop {
        let here = rest.as_str();
        if let Some((part, after)) = word(here, time)
            .or_else(|| offset(here, time))
            .or_else(|| fraction(here, time))
        {
            text += &part;
            rest = after.chars();
        } else if let Some(c) = rest.next() {
            text.push(c);
        } else {
            return text;
        }
    }
}

fn word<'a>(layout: &'a str, time: &Zoned) -> Option<(String, &'a str)> {
    WORDS.iter().chain(&HALVES_OF_DAY).find_map(|(word, form)| {
        let after = layout.strip_prefix(word)?;
        let is_other_word =
            matches!(*word, "Jan" | "Mon") && after.starts_with(|c: char| c.is_ascii_lowercase());
        (!is_other_word).then(|| (time.strftime(form).to_string(), after))
    })
}

fn offset<'a>(layout: &'a str, time: &Zoned) -> Option<(String, &'a str)> {
    let digits = layout.strip_prefix(['-', 'Z'])?;
    let (form, after) = OFFSETS
        .iter()
        .find_map(|form| Some((*form, digits.strip_prefix(form)?)))?;
    if layout.starts_with('Z') && time.offset().is_zero() {
        return Some(("Z".to_owned(), after));
    }
    let full = time.strftime("%::z").to_string();
    let kept = full
        .chars()
        .filter(|c| *c != ':' || form.contains(':'))
        .take(form.len() + 1);
    Some((kept.collect(), after))
}

/// `.000` keeps trailing zeros; `.999` drops them, and the point too if nothing is left.
fn fraction<'a>(layout: &'a str, time: &Zoned) -> Option<(String, &'a str)> {
    let point = layout.chars().next().filter(|c| matches!(c, '.' | ','))?;
    let digits = layout.strip_prefix(point)?;
    let filler = digits.chars().next().filter(|c| matches!(c, '0' | '9'))?;
    let after = Some(digits.trim_start_matches(filler))
        .filter(|after| !after.starts_with(|c: char| c.is_ascii_digit()))?;
    let shown: String = format!("{point}{:09}", time.subsec_nanosecond())
        .chars()
        .take(layout.len() - after.len())
        .collect();
    let shown = if filler == '9' {
        shown.trim_end_matches('0').trim_end_matches(point)
    } else {
        &shown
    };
    Some((shown.to_owned(), after))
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
        crate::build::fuzz::mutations(&cases.map(|(layout, _)| layout), |layout| {
            assert!(!format_time(&format!("x{layout}"), &time).is_empty())
        });
    }
}
