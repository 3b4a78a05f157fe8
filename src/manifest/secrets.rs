//! Takes secret values out of messages that others wrote.
//!
//! A server, webhook or program may quote a value whole or in part, escaped or encoded. So a word
//! is hidden if it shares a short run of characters with any spelling of a value. That can also
//! hide an ordinary word, which is the lesser harm.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use regex::Regex;
use serde_json::Value;

const HIDDEN: &str = "***";
/// The shortest shared run that counts, in a word of plain text.
const SHORT_RUN: usize = 4;
/// The same for encoded text, of which a character says less.
const ENCODED_RUN: usize = 6;
/// The same across words, and for a value so large that it holds most short runs by chance.
const LONG_RUN: usize = 8;
const LARGE_VALUE: usize = 64 << 10;
const LONG_ENCODED_RUN: usize = 12;

/// Values that no message may show.
#[derive(Clone, Default)]
pub struct Secrets(Vec<Vec<u8>>);

impl Secrets {
    pub fn add(&mut self, value: impl AsRef<[u8]>) {
        let value = value.as_ref().trim_ascii();
        if !value.is_empty() {
            self.0.push(value.to_vec());
        }
    }

    /// Adds the values of a Secret, whatever shape its manifest gives them.
    pub fn add_object(&mut self, secret: &Value) {
        self.add_all(&secret["stringData"]);
        let mut encoded = Self::default();
        encoded.add_all(&secret["data"]);
        for mut text in encoded.0 {
            text.retain(|byte| !byte.is_ascii_whitespace());
            self.add(STANDARD.decode(&text).unwrap_or(text));
        }
    }

    /// Adds every text and number in `value`.
    pub fn add_all(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_all(item)),
            Value::Object(fields) => fields.values().for_each(|item| self.add_all(item)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// `message` without any part of a value.
    pub fn hide(&self, message: &str) -> String {
        let mut marks = Marks::new(message);
        for value in &self.0 {
            if value.len() > LARGE_VALUE {
                marks.shared_runs(value, LONG_RUN);
                marks.shared_runs(STANDARD.encode(value).as_bytes(), LONG_ENCODED_RUN);
                continue;
            }
            for text in escaped(value) {
                marks.shared_runs(&text, SHORT_RUN);
                marks.shared_runs(&text, LONG_RUN);
            }
            for text in encoded(value) {
                marks.shared_runs(text.as_bytes(), ENCODED_RUN);
            }
            marks.short_words(value);
        }
        marks.dumps(!self.0.is_empty());
        marks.into_message()
    }
}

/// The value as it is, and as JSON, Go and URLs escape it.
fn escaped(value: &[u8]) -> Vec<Vec<u8>> {
    let text = String::from_utf8_lossy(value);
    let json = Value::from(&*text).to_string();
    let json = &json[1..json.len() - 1];
    let go = |c: char| match c {
        '<' | '>' | '&' | '\u{80}'.. => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    let url = percent_encoding::percent_encode(value, percent_encoding::NON_ALPHANUMERIC);
    let mut spellings = vec![
        value.to_vec(),
        json.into(),
        json.chars().map(go).collect::<String>().into(),
        value.escape_ascii().collect(),
        url.to_string().into(),
    ];
    spellings.dedup();
    spellings
}

/// Base64 spells a text in three ways, by its offset in what is encoded.
fn encoded(value: &[u8]) -> impl Iterator<Item = String> {
    let tails = (0..3).filter_map(|offset| value.get(offset..).filter(|tail| tail.len() > 2));
    let whole = [STANDARD.encode(value), hex::encode(value)];
    tails.map(|tail| STANDARD_NO_PAD.encode(tail)).chain(whole)
}

/// A message, and which of its bytes come from a value. Case makes no difference.
struct Marks<'a> {
    message: &'a str,
    lowercase: Vec<u8>,
    is_marked: Vec<bool>,
    /// For each length, where each run of that length starts, until it has been marked.
    runs: HashMap<usize, HashMap<Vec<u8>, Vec<usize>>>,
}

impl<'a> Marks<'a> {
    fn new(message: &'a str) -> Self {
        Self {
            message,
            lowercase: message.as_bytes().to_ascii_lowercase(),
            is_marked: vec![false; message.len()],
            runs: HashMap::new(),
        }
    }

    /// Marks each run of `length` bytes that `text` has too, or all of a shorter `text`.
    fn shared_runs(&mut self, text: &[u8], length: usize) {
        let is_whole = text.len() <= length;
        let length = length.min(text.len());
        let message = &self.lowercase;
        let runs = self.runs.entry(length).or_insert_with(|| {
            let mut runs: HashMap<_, Vec<_>> = HashMap::new();
            for (start, run) in message.windows(length).enumerate() {
                runs.entry(run.to_vec()).or_default().push(start);
            }
            runs
        });
        let is_letter = |at: usize| message.get(at).is_some_and(u8::is_ascii_alphanumeric);
        for run in text.to_ascii_lowercase().windows(length) {
            let spans_words = || run.iter().any(u8::is_ascii_whitespace);
            if !is_whole && length < LONG_RUN && spans_words() {
                continue;
            }
            let Some(starts) = runs.get_mut(run) else {
                continue;
            };
            for start in starts.drain(..) {
                let is_inside_word = is_letter(start.wrapping_sub(1)) || is_letter(start + length);
                if length >= SHORT_RUN || !is_inside_word {
                    self.is_marked[start..start + length].fill(true);
                }
            }
        }
    }

    /// Marks the pieces that are too short for a run: the start or end of the value, and whatever
    /// stands in quotes or beside an ellipsis.
    fn short_words(&mut self, value: &[u8]) {
        static PIECE: LazyLock<Regex> = LazyLock::new(|| {
            let quoted = r#"["'`]([^"'`]{1,3}?)(?:\.\.\.|…)?["'`]"#;
            let pattern = format!(
                r"{quoted}|\b(\w{{1,3}})(?:\.\.\.|…|\*)|(?:\.\.\.|…|\*)(\w{{1,3}})\b|\b(\w{{2,3}})\b"
            );
            Regex::new(&pattern).expect("a fixed pattern")
        });
        for found in PIECE.captures_iter(self.message) {
            let Some(piece) = found.iter().skip(1).flatten().next() else {
                continue;
            };
            let text = piece.as_str().as_bytes();
            let is_part = match found.get(4) {
                Some(_) => value.starts_with(text) || value.ends_with(text),
                None => value.windows(text.len()).any(|run| run == text),
            };
            if is_part {
                self.is_marked[piece.range()].fill(true);
            }
        }
    }

    /// Marks what is secret by its shape: a Secret's data as JSON or Go prints it, the text around
    /// a JSON error, and a list of bytes.
    fn dumps(&mut self, has_values: bool) {
        static DUMP: LazyLock<Regex> = LazyLock::new(|| {
            let data = r#"(?i:\b(?:string)?data)\\*"?: ?(?:\{|map\[)(.+)"#;
            let context = r"error found in #\d+ byte of (.+)";
            let byte = r"(?:0x[0-9a-f]{1,2}|\d{1,3})";
            let bytes = format!(r"[\[{{]((?:{byte},? )+{byte})");
            Regex::new(&format!("{data}|{context}|{bytes}")).expect("a fixed pattern")
        });
        if has_values || self.message.contains("Secret") {
            for found in DUMP.captures_iter(self.message) {
                for dump in found.iter().skip(1).flatten() {
                    self.is_marked[dump.range()].fill(true);
                }
            }
        }
    }

    /// Hides each word that has a mark, apart from the punctuation around it.
    fn into_message(self) -> String {
        let mut message = String::new();
        let mut start = 0;
        for word in self.message.split_inclusive(char::is_whitespace) {
            let marks = &self.is_marked[start..start + word.len()];
            start += word.len();
            let is_hidden = |&(at, c): &(usize, char)| {
                !c.is_whitespace() && (marks[at] || !"\"'`()[],.:;".contains(c))
            };
            let mut hidden = word.char_indices().filter(is_hidden);
            match hidden.next() {
                Some(first) if marks.contains(&true) => {
                    let (last, letter) = hidden.next_back().unwrap_or(first);
                    message.push_str(&word[..first.0]);
                    if message.trim_end().ends_with(HIDDEN) {
                        message.truncate(message.trim_end().len());
                    } else {
                        message.push_str(HIDDEN);
                    }
                    message.push_str(&word[last + letter.len_utf8()..]);
                }
                _ => message.push_str(word),
            }
        }
        message
    }
}

/// Whether Kubernetes accepts the text as a key of a Secret. One that it refuses is most often a
/// line of a value, so no message repeats it.
pub fn is_secret_key(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    (1..=253).contains(&text.len()) && text.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secrets() -> Secrets {
        let mut secrets = Secrets::default();
        let texts = json!({"pin": 90210, "odd": "p<q>r&s", "phrase": "so be it my x", "two": "zq"});
        secrets.add_object(&json!({"data": {"word": "aHVudGVy\nLXR3bw=="}, "stringData": texts}));
        secrets
    }

    #[test]
    fn a_value_is_hidden_however_it_is_cut_or_quoted() {
        let cases = [
            (r#"got "hunter-two", sorry"#, r#"got "***", sorry"#),
            ("got HUNTER", "got ***"),
            ("near ...r-two", "near ...***"),
            ("starts with hun", "starts with ***"),
            ("bad character 'w'", "bad character '***'"),
            ("got aHVudGVyLX...", "got ***..."),
            ("got YWRtaW46aHVudGVyLXR3bw==", "got ***"),
            ("got 68756e746572", "got ***"),
            ("got [104 117 110]", "got [***]"),
            (r"got p\u003cq\u003er\u0026s", "got ***"),
            ("got p%3Cq%3Er%26s", "got ***"),
            ("Value:90210)", "***)"),
            ("got so be it my x", "got ***"),
            ("got zq, not zqq", "got ***, not zqq"),
            ("field is immutable", "field is immutable"),
        ];
        for (message, expected) in cases {
            assert_eq!(secrets().hide(message), expected);
        }
    }

    #[test]
    fn a_dump_of_a_secret_is_hidden_even_if_its_values_are_unknown() {
        let message = r#"Secret is invalid: "{\"data\":{\"a\":\"b c\"}}": no"#;
        assert!(!Secrets::default().hide(message).contains("b c"));
    }
}
