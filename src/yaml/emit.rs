//! Writes YAML in exactly kustomize's layout: sorted keys, lists level with their key, and long
//! text folded after column 80.

use serde_json::Value as Json;

use super::quoting::{self, Quoting, is_line_break};

const FOLD_AFTER: usize = 80;
/// A longer key is written as `? key`.
const MAX_INLINE_KEY_BYTES: usize = 128;

/// One document, in kustomize's layout, that every dialect reads back as `value`.
pub fn emit(value: &Json) -> String {
    let mut emitter = Emitter::default();
    emitter.value(value, 0);
    emitter.end_line();
    emitter.text
}

#[derive(Default)]
struct Emitter {
    text: String,
    /// The cursor's column, in characters.
    column: usize,
}

impl Emitter {
    /// Writes a value at the cursor. Further entries or items line up at `indent`.
    fn value(&mut self, value: &Json, indent: usize) {
        match value {
            Json::Object(fields) if !fields.is_empty() => {
                for (index, (key, value)) in sorted(fields.iter().collect()).into_iter().enumerate()
                {
                    if index > 0 {
                        self.new_line(indent);
                    }
                    self.entry(key, value, indent);
                }
            }
            Json::Array(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        self.new_line(indent);
                    }
                    self.put("- ");
                    self.value(item, indent + 2);
                }
            }
            Json::String(text) => self.string(text, indent.max(2), true),
            Json::Number(number) if number.is_f64() => {
                self.put(&go_float(number.as_f64().unwrap_or_default()));
            }
            other => self.put(&other.to_string()),
        }
    }

    fn entry(&mut self, key: &str, value: &Json, indent: usize) {
        if key.len() > MAX_INLINE_KEY_BYTES || key.contains(is_line_break) {
            self.put("? ");
            self.string(key, indent + 2, true);
            self.new_line(indent);
            self.put(": ");
            return self.value(value, indent + 2);
        }
        if key == "<<" {
            // Unquoted, it would be read back as a merge.
            self.put("\"<<\"");
        } else {
            self.string(key, indent + 2, false);
        }
        self.put(":");
        match value {
            Json::Array(items) if !items.is_empty() => {
                self.new_line(indent);
                return self.value(value, indent);
            }
            Json::Object(fields) if !fields.is_empty() => self.new_line(indent + 2),
            _ => self.put(" "),
        }
        self.value(value, indent + 2);
    }

    fn string(&mut self, text: &str, indent: usize, may_fold: bool) {
        match quoting::choose(text) {
            Quoting::Plain if self.column + text.len() <= FOLD_AFTER => self.put(text),
            Quoting::Plain => self.folded(text, indent, may_fold),
            Quoting::Single => {
                self.put("'");
                self.folded(&text.replace('\'', "''"), indent, may_fold);
                self.put("'");
            }
            Quoting::Double => self.escaped(text, indent, may_fold),
            Quoting::Block => self.block(text, indent),
        }
    }

    /// Past the margin, a lone space between two words becomes a line break.
    fn folded(&mut self, text: &str, indent: usize, may_fold: bool) {
        if text.is_ascii() && may_fold {
            return self.folded_ascii(text, indent);
        }
        let mut previous = ' ';
        let mut rest = text.chars().peekable();
        while let Some(c) = rest.next() {
            let is_gap = c == ' ' && previous != ' ' && rest.peek().is_some_and(|c| *c != ' ');
            if is_gap && may_fold && self.column > FOLD_AFTER {
                self.new_line(indent);
            } else {
                self.put_indented(c, indent);
            }
            previous = c;
        }
    }

    /// Like [`Self::folded`] but a line at a time, for text in which each byte is one column.
    fn folded_ascii(&mut self, mut text: &str, indent: usize) {
        loop {
            let bytes = text.as_bytes();
            let margin = (FOLD_AFTER + 1).saturating_sub(self.column).max(1);
            let is_gap =
                |at: &usize| bytes[*at] == b' ' && bytes[at - 1] != b' ' && bytes[at + 1] != b' ';
            let Some(gap) = (margin..bytes.len().saturating_sub(1)).find(is_gap) else {
                return self.put(text);
            };
            self.put(&text[..gap]);
            self.new_line(indent);
            text = &text[gap + 1..];
        }
    }

    fn escaped(&mut self, text: &str, indent: usize, may_fold: bool) {
        // kustomize escapes every character of a text that opens with a byte order mark.
        let escape_all = text.starts_with('\u{feff}');
        let mut previous = ' ';
        let mut rest = text.chars().peekable();
        self.put("\"");
        while let Some(c) = rest.next() {
            let is_gap = c == ' ' && previous != ' ' && rest.peek().is_some();
            if escape_all || quoting::needs_escape(c) {
                self.put(&quoting::escape(c));
            } else if is_gap && may_fold && self.column > FOLD_AFTER {
                self.new_line(indent);
                if rest.peek() == Some(&' ') {
                    self.put("\\");
                }
            } else {
                self.put_indented(c, indent);
            }
            previous = c;
        }
        self.put("\"");
    }

    fn block(&mut self, text: &str, indent: usize) {
        self.put("|");
        if text.starts_with(|c| c == ' ' || is_line_break(c)) {
            self.put("2");
        }
        match text.strip_suffix(is_line_break) {
            None => self.put("-"),
            Some(body) if body.is_empty() || body.ends_with(is_line_break) => self.put("+"),
            Some(_) => {}
        }
        self.end_line();
        text.chars().for_each(|c| self.put_indented(c, indent));
    }

    /// Writes a character. A line is indented with its first one, so that empty lines stay empty.
    fn put_indented(&mut self, c: char, indent: usize) {
        if is_line_break(c) {
            self.column = 0;
        } else {
            if self.column == 0 && !self.text.is_empty() {
                self.new_line(indent);
            }
            self.column += 1;
        }
        self.text.push(c);
    }

    fn put(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.chars().count();
    }

    fn end_line(&mut self) {
        if self.column > 0 {
            self.text.push('\n');
            self.column = 0;
        }
    }

    fn new_line(&mut self, indent: usize) {
        self.end_line();
        const SPACES: &str = "                                ";
        for start in (0..indent).step_by(SPACES.len()) {
            self.text
                .push_str(&SPACES[..SPACES.len().min(indent - start)]);
        }
        self.column = indent;
    }
}

/// Go's shortest form, which has an exponent outside 0.0001 to 1,000,000.
fn go_float(value: f64) -> String {
    let scientific = format!("{value:e}");
    let parts = scientific.split_once('e');
    match parts.and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..21).contains(&power) || (power >= 6 && !fits_int(value)) => {
            format!("{digits}e{power:+03}")
        }
        _ => value.to_string(),
    }
}

fn fits_int(value: f64) -> bool {
    value.fract() == 0.0 && value >= i64::MIN as f64 && value < u64::MAX as f64
}

/// A merge sort of our own, because [`goes_before`] has cycles (`a1b`, `a2`, `a10`), on which the
/// standard sorts may panic. kustomize's order of such keys varies from run to run.
fn sorted<'a>(mut entries: Vec<(&'a String, &'a Json)>) -> Vec<(&'a String, &'a Json)> {
    if entries.is_sorted_by(|a, b| goes_before(a.0, b.0)) {
        return entries;
    }
    let mut right = sorted(entries.split_off(entries.len() / 2))
        .into_iter()
        .peekable();
    let mut merged = Vec::with_capacity(entries.len() + right.len());
    for left in sorted(entries) {
        merged.extend(std::iter::from_fn(|| {
            right.next_if(|next| goes_before(next.0, left.0))
        }));
        merged.push(left);
    }
    merged.extend(right);
    merged
}

/// Compares keys where they first differ: punctuation, then numbers by value, then letters.
fn goes_before(a: &str, b: &str) -> bool {
    let mut pairs = a.char_indices().zip(b.chars());
    let Some(((at, x), y)) = pairs.find(|((_, x), y)| x != y) else {
        return a.len() < b.len();
    };
    if x.is_alphabetic() || y.is_alphabetic() {
        return (x.is_alphabetic(), x) < (y.is_alphabetic(), y);
    }
    let start = a[..at].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    (number_rank(&a[start..]), x) < (number_rank(&b[start..]), y)
}

/// Orders the digits that open `text` by value, and then by length.
fn number_rank(text: &str) -> (usize, &str, usize) {
    let digits = text.split(|c: char| !c.is_ascii_digit()).next();
    let digits = digits.unwrap_or_default();
    let value = digits.trim_start_matches('0');
    (value.len(), value, digits.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::location::Location;
    use crate::yaml::{Dialect, parse};

    #[test]
    fn the_layout_is_kustomizes() {
        let value = json!({
            "b": [{"y": "on", "x": [[1, 2], {}]}, "a: b", "2001-01-01", "1:30", 1.5e-7, 1234567.5],
            "a10": "one\n\ntwo",
            "a9": "word ".repeat(17) + "end",
            "_": "tab\t",
        });
        let expected = "\
_: \"tab\\t\"
a9: word word word word word word word word word word word word word word word word
  word end
a10: |-
  one

  two
b:
- x:
  - - 1
    - 2
  - {}
  \"y\": \"on\"
- 'a: b'
- \"2001-01-01\"
- \"1:30\"
- 1.5e-07
- 1.2345675e+06
";
        assert_eq!(emit(&value), expected);
    }

    fn any_text(random: &mut fastrand::Rng) -> String {
        const PARTS: &[&str] = &[
            " ",
            " ",
            "  ",
            "\n",
            "\n",
            "\t",
            "\r",
            "'",
            "\"",
            "\\",
            ":",
            "#",
            "-",
            "?",
            "---",
            "yes",
            "null",
            "~",
            "0",
            "1",
            "09",
            "0x1",
            "1e3",
            ".",
            "_",
            "<<",
            "é",
            "😀",
            "\u{feff}",
            "\u{85}",
            "\0",
            "{",
            "[",
            "*",
            "|",
            "2001-01-01",
            "a",
            "a rather long run of words, enough to reach the margin",
        ];
        (0..random.usize(..6))
            .map(|_| PARTS[random.usize(..PARTS.len())])
            .collect()
    }

    fn any_value(random: &mut fastrand::Rng, depth: usize) -> Json {
        match random.usize(..if depth == 0 { 6 } else { 9 }) {
            0 => json!([null, true, false, 0.1, 2.5e-9, 1e30])[random.usize(..6)].clone(),
            1 => random.i64(..).into(),
            2..6 => any_text(random).into(),
            6 => (0..random.usize(..4))
                .map(|_| any_value(random, depth - 1))
                .collect(),
            _ => (0..random.usize(..4))
                .map(|_| (any_text(random), any_value(random, depth - 1)))
                .collect(),
        }
    }

    #[test]
    fn every_dialect_reads_back_what_was_written() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..crate::yaml::fuzz::cases(3000) {
            let value = json!({"root": any_value(&mut random, 3)});
            let text = emit(&value);
            for dialect in [Dialect::Kubectl, Dialect::Kustomize] {
                let read = parse(&text, &Location::default(), dialect)
                    .and_then(|documents| documents[0].to_json(dialect));
                assert_eq!(read.ok().as_ref(), Some(&value), "{text}");
            }
        }
    }
}
