//! Recognises passwords and tokens by their names and surroundings.
//!
//! A false alarm only moves a value into a Secret, so the rules lean that way.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::value::{HOLE, Origin, Value, Variable};

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)passw|passphrase|secret|token|credential|(pass|[_.-]pwd?)($|[_.-])|(key|keys|salt|auth|pw)$",
    )
});

/// Names of settings about a secret, such as `DB_PASSWORD_FILE`.
static ABOUT_A_SECRET: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)[_.-](file|path|dir|url|uri|enabled|ttl|length|name|type)$"));

/// In each, the group that matches is the secret.
static SURROUNDINGS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let word = r#"(?:"([^"]+)"|'([^']+)'|([^\s"';&]+))"#;
    let names = r"pass(?:word|wd|phrase)?|pwd|masterauth|secret|token|(?:api|access|secret|account|master)[_-]?key";
    let patterns = [
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY.*)".to_owned(),
        r"://[^/\s:@]*:([^\s/]+)@".to_owned(),
        r"://([\w-]{20,})@".to_owned(),
        r":([^\s:@/]+)@(?:tcp|unix)\(".to_owned(),
        format!(r#"(?i)(?:{names})["']?[ \t]*[=:][ \t]*{word}"#),
        format!(r"(?i)(?:(?:^|\s)--?[\w.-]*(?:{names})|requirepass)[ \t]+{word}"),
        format!(r"(?i)(?:identified by|password|bearer)[ \t]+{word}"),
        format!(r"(?:redis|valkey)-cli\b.*?\s-a\s+{word}"),
        format!(r"(?:mysql|mariadb).*?\s-p{word}"),
        format!(r"(?:sqlcmd\b.*?\s-P|mongo(?:sh)?\s(?:.*?\s)?-p)\s*{word}"),
        r#"curl\b.*?\s(?:-u|--user)\s*["']?[^\s:]+:([^\s"']+)"#.to_owned(),
        r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk[-_]|AKIA|AIza|eyJ)[\w.-]{16,})"
            .to_owned(),
    ];
    patterns.iter().map(|pattern| regex(pattern)).collect()
});

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}

/// Whether the whole value of a variable of this name is a secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    SECRET_NAME.is_match(name) && !ABOUT_A_SECRET.is_match(name) && !is_harmless(value)
}

fn is_harmless(value: &str) -> bool {
    let words = ["", "true", "false", "yes", "no", "on", "off", "0", "1"];
    value.starts_with("/run/secrets/") || words.iter().any(|it| it.eq_ignore_ascii_case(value))
}

/// Where a text holds secrets, in order and without overlap.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let matches = SURROUNDINGS.iter().flat_map(|it| it.captures_iter(text));
    let groups = matches.filter_map(|groups| groups.iter().skip(1).flatten().next());
    let is_flag = |text: &str| text.starts_with("--") && !text.starts_with("-----BEGIN");
    // These begin a shell's own substitution.
    let is_literal = |text: &str| !text.starts_with(['$', '`']) && !is_flag(text);
    let is_secret = |text: &str| is_literal(text) && !is_harmless(text) && !text.contains(HOLE);
    let secrets = groups.filter(|group| is_secret(group.as_str()));
    let mut found = Vec::from_iter(secrets.map(|group| group.range()));
    found.sort_by_key(|range| (range.start, usize::MAX - range.end));
    found.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    found
}

pub fn holds_secret(name: &str, value: &str) -> bool {
    is_secret(name, value) || !find(value).is_empty()
}

/// Turns the secrets in the value of the variable `name` into variables.
pub fn extract(name: &str, value: &Value, origin: &Origin) -> Value {
    if !is_secret(name, &value.text) || value.text.chars().all(|c| c == HOLE) {
        let name = format!("{name}_PASSWORD");
        return extract_from_words(&name, std::slice::from_ref(value), origin).remove(0);
    }
    Value::from(Variable {
        name: name.to_owned(),
        value: value.resolved(),
        origin: origin.clone(),
    })
}

/// Turns the secrets in a command into variables called `name`. A flag and its value may be two words.
pub fn extract_from_words(name: &str, words: &[Value], origin: &Origin) -> Vec<Value> {
    let line = Vec::from_iter(words.iter().map(|word| &*word.text)).join(" ");
    let secrets = find(&line);
    let (mut extracted, mut offset) = (Vec::new(), 0);
    for word in words {
        let (mut value, mut done) = (Value::default(), 0);
        let end = offset + word.text.len();
        for secret in secrets
            .iter()
            .filter(|it| it.start < end && it.end > offset)
        {
            let range = secret.start.max(offset) - offset..secret.end.min(end) - offset;
            value.append(word.slice(done..range.start));
            done = range.end;
            value.append(Variable {
                name: name.to_owned(),
                value: word.slice(range).resolved(),
                origin: origin.clone(),
            });
        }
        value.append(word.slice(done..word.text.len()));
        extracted.push(value);
        offset = end + 1;
    }
    extracted
}
