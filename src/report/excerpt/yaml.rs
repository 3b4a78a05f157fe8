//! Which part of a line of YAML or JSON may hold a secret.
//!
//! The file may not parse, and the fault may be a misspelt key or a wrong indentation. So this
//! goes by the look of the lines, and each doubt hides more. A file of an unknown sort, such as
//! Helm values, a kubeconfig or an env file, shows no value at all.

use std::sync::LazyLock;

use regex::Regex;

use super::{indentation, pattern};

/// A key with one of these in it holds secrets, at any depth.
const SECRET_STEMS: &str = "arg|auth|cert|cmd|command|credential|dsn|env|flag|header|jwt|key|\
    literal|overrid|pass|private|proxy|pw|salt|secret|token|value|webhook";
/// So do these keys, and any that is a slip away from one.
#[rustfmt::skip]
const SECRET_KEYS: [&str; 15] = [
    "data", "stringData", "binaryData", "secretGenerator", "literals", "patch", "buildArgs",
    "setValues", "setValueTemplates", "overrides", "environment", "entrypoint", "substitute",
    "annotations", "healthcheck",
];
/// Keys that only look like those.
#[rustfmt::skip]
const PLAIN_KEYS: [&str; 10] = [
    "target", "targetPort", "targets", "valuesFiles", "env_file", "envFrom", "envTemplate",
    "secretName", "imagePullSecrets", "path",
];

/// The byte from which on the line is hidden. `name` is the file's, in lower case.
pub fn hidden_from(name: &str, lines: &[&str], index: usize) -> Option<usize> {
    let is_separator = |line: &&str| {
        let rest = line.strip_prefix("---");
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
    };
    let start = lines[..=index].iter().rposition(is_separator).unwrap_or(0);
    let length = lines[index + 1..].iter().position(is_separator);
    let document = &lines[start..length.map_or(lines.len(), |length| index + 1 + length)];

    let mut above = Surroundings::default();
    for line in &lines[start..index] {
        above.pass(&Line::new(line));
    }
    let line = Line::new(lines[index]);
    if above.is_continued_by(&line) {
        return Some(indentation(line.text));
    }
    // The first line after a secret section may belong to it, and be indented wrongly.
    if above.section.is_some() {
        return Some(line.value_start);
    }
    if !has_plain_values(name, document) && !line.names_object() {
        return Some(line.value_start);
    }
    let secret = line.secret().map(|(_, value_start)| value_start);
    let assigned = line.text.find('=').map(|at| at + 1);
    let comment = comment_start(line.text);
    [secret, assigned, comment].into_iter().flatten().min()
}

/// Whether the document is a config, a kustomization, a Compose file or an object other than a
/// Secret.
fn has_plain_values(name: &str, document: &[&str]) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?im)kind\W+\w*secret|stringData|^\W{0,6}(?:users|clusters)\W?:")
    });
    static OBJECT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?m)^(?:\{\s*)?"?apiVersion"?\s*:"#));
    let text = document.join("\n");
    let is_named = ["kustomization", "compose", "skaffold.y", "devloop.y"];
    let is_named = is_named.iter().any(|word| name.contains(word)) && !name.contains("env");
    let is_values = name.contains("values") || name.contains("secret");
    (is_named || OBJECT.is_match(&text)) && !is_values && !SECRET.is_match(&text)
}

fn is_secret_key(key: &str) -> bool {
    static STEM: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i){SECRET_STEMS}")));
    let is_near = |known: &&str| {
        let slips = if known.len() > 8 { 2 } else { 1 };
        known.len().abs_diff(key.len()) <= slips && strsim::osa_distance(known, key) <= slips
    };
    let is_variable = key.contains(char::is_uppercase) && !key.contains(char::is_lowercase);
    let is_secret = is_variable || STEM.is_match(key) || SECRET_KEYS.iter().any(is_near);
    is_secret && !PLAIN_KEYS.contains(&key)
}

/// Where the text of a comment starts. It may be a value that was commented out.
fn comment_start(line: &str) -> Option<usize> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s)# ?"));
    Some(COMMENT.find(line)?.end())
}

struct Line<'a> {
    text: &'a str,
    /// Where the key starts, after any `- `.
    key_start: usize,
    /// Only a plain name counts, since other text before a colon may be part of a value.
    key: Option<&'a str>,
    value_start: usize,
}

impl<'a> Line<'a> {
    fn new(text: &'a str) -> Self {
        static START: LazyLock<Regex> = LazyLock::new(|| {
            let key = r#"[\w./-]+|"[\w./-]+"|'[\w./-]+'"#;
            pattern(&format!(r"^(\s*(?:-(?:\s+|$))*)(?:({key}):(?:\s+|$))?"))
        });
        let found = START.captures(text);
        let part = |index| found.as_ref().and_then(|found| found.get(index));
        Self {
            text,
            key_start: part(1).map_or(0, |margin| margin.end()),
            key: part(2).map(|key| key.as_str().trim_matches(['"', '\''])),
            value_start: part(0).map_or(0, |start| start.end()),
        }
    }

    /// Without any comment.
    fn value(&self) -> &str {
        let value = &self.text[self.value_start..];
        let value = &value[..comment_start(value).unwrap_or(value.len())];
        value.trim_end().trim_end_matches('#').trim()
    }

    fn is_item(&self) -> bool {
        self.key_start > indentation(self.text)
    }

    fn is_blank(&self) -> bool {
        self.key.is_none() && !self.is_item() && self.value().is_empty()
    }

    fn names_object(&self) -> bool {
        let is_word = |c: char| c.is_ascii_alphanumeric() || "./\"',".contains(c);
        matches!(self.key, Some("apiVersion" | "kind"))
            && self.text[self.value_start..]
                .trim_end()
                .chars()
                .all(is_word)
    }

    /// The column of the entry that may be secret, and where its value starts. An anchored value
    /// counts, since an alias may bring it anywhere.
    fn secret(&self) -> Option<(usize, usize)> {
        static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([\w.-]+)\\*["']?\s*:\s*"#));
        static ANCHOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s\[,])&[\w-]+\s*"));
        // A key that lacks its colon.
        let first_word = self.value().split_once(' ').filter(|_| self.key.is_none());
        if let Some((word, _)) = first_word.filter(|(word, _)| is_secret_key(word))
            && !word.contains(':')
        {
            return Some((self.key_start, self.key_start + word.len() + 1));
        }
        let key = (KEY.captures_iter(self.text)).find(|found| is_secret_key(&found[1]));
        let found = [key.and_then(|found| found.get(0)), ANCHOR.find(self.text)];
        let value_start = found.into_iter().flatten().map(|it| it.end()).min()?;
        let column = match self.key {
            Some(_) => self.key_start,
            None => self.key_start.saturating_sub(1),
        };
        Some((column, value_start))
    }
}

/// What the lines above say about the next one.
#[derive(Default)]
struct Surroundings {
    /// The column of the secret key that the last line was under.
    section: Option<usize>,
    /// How many brackets are open in that section.
    brackets: isize,
    /// A line that is indented further than this goes on with a value of the last one.
    value_column: Option<usize>,
}

impl Surroundings {
    fn is_continued_by(&self, line: &Line) -> bool {
        (self.value_column).is_some_and(|column| indentation(line.text) > column)
    }

    fn pass(&mut self, line: &Line) {
        if line.is_blank() {
            return;
        }
        let is_continued = self.is_continued_by(line);
        let margin = indentation(line.text);
        let is_inside = |column: usize| {
            let starts_entry = line.key.is_some() || line.is_item();
            margin > column || (margin == column && line.is_item()) || !starts_entry
        };
        let mut secret_text = line.text;
        if !self
            .section
            .is_some_and(|it| self.brackets > 0 || is_inside(it))
        {
            let secret = line.secret().filter(|_| !is_continued);
            self.section = secret.map(|(column, _)| column);
            self.brackets = 0;
            secret_text = secret.map_or("", |(_, start)| &line.text[start..]);
        }
        self.brackets += secret_text.matches(['[', '{']).count().cast_signed();
        self.brackets -= secret_text.matches([']', '}']).count().cast_signed();
        if !is_continued {
            let value = line.value();
            let is_block = value.starts_with(['|', '>']);
            // Elsewhere, a line that is indented too far is worth seeing.
            let may_go_on = is_block || self.section.is_some() || value.starts_with(['"', '\'']);
            let has_value = !matches!(value, "" | "{" | "[");
            let column = line.key.map_or(margin, |_| line.key_start);
            self.value_column = (has_value && may_go_on).then_some(column);
        }
    }
}
