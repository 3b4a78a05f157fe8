//! `name:tag@digest`, by the grammar that registries use. Nothing is normalised: `app` stays `app`.

use std::fmt;

use crate::error::{Error, Result};

const MAX_PATH_LENGTH: usize = 255;
const MAX_TAG_LENGTH: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reference {
    /// With its registry, if it names one.
    pub name: String,
    pub tag: Option<String>,
    /// With its algorithm: `sha256:…`.
    pub digest: Option<String>,
}

impl Reference {
    /// Drops a `ko://` prefix and lowers the name's case, so that Go import paths can name images.
    pub fn parse(text: &str) -> Result<Self> {
        let rest = text.strip_prefix("ko://").unwrap_or(text);
        let (rest, digest) = split_off(rest, '@');
        let (name, tag) = split_off(rest, ':');
        let reference = Self {
            name: name.to_ascii_lowercase(),
            tag: tag.map(str::to_owned),
            digest: digest.map(str::to_owned),
        };
        match reference.fault() {
            Some(fault) => Err(Error::new(format!(
                "`{text}` is not a valid image name: {fault}"
            ))),
            None => Ok(reference),
        }
    }

    /// What comes before the first `/`, if that could be a host; else empty.
    pub fn domain(&self) -> &str {
        self.domain_and_path().0
    }

    /// The name without its [`Self::domain`].
    pub fn path(&self) -> &str {
        self.domain_and_path().1
    }

    /// The same name and digest under another tag.
    pub fn with_tag(&self, tag: &str) -> Result<Self> {
        if !is_tag(tag) {
            return Err(Error::new(format!(
                "`{tag}` is not a valid image tag: {TAG_RULE}"
            )));
        }
        Ok(Self {
            tag: Some(tag.to_owned()),
            ..self.clone()
        })
    }

    /// The same name and tag, pinned to a digest.
    pub fn pinned(&self, digest: &str) -> Self {
        Self {
            digest: Some(digest.to_owned()),
            ..self.clone()
        }
    }

    /// The tag that a registry or an engine assumes.
    pub fn tag_or_latest(&self) -> &str {
        self.tag.as_deref().unwrap_or("latest")
    }

    /// Turns any text into a tag, with `_` for each character that a tag cannot hold.
    pub fn tag_from(text: &str) -> String {
        let body = text.trim_start_matches(['-', '.']);
        let lead = std::iter::repeat_n('_', text.len() - body.len());
        let body = body
            .chars()
            .map(|c| if is_tag_character(c) { c } else { '_' });
        lead.chain(body).take(MAX_TAG_LENGTH).collect()
    }

    fn domain_and_path(&self) -> (&str, &str) {
        match self.name.split_once('/') {
            Some((domain, path)) if is_domain(domain) => (domain, path),
            _ => ("", &self.name),
        }
    }

    fn fault(&self) -> Option<&'static str> {
        if !self.path().split('/').all(is_path_part) {
            Some("each part of a name is letters and digits, joined by `.`, `_` or `-`")
        } else if self.path().len() > MAX_PATH_LENGTH {
            Some("a name has at most 255 characters")
        } else if !self.tag.as_deref().is_none_or(is_tag) {
            Some(TAG_RULE)
        } else if !self.digest.as_deref().is_none_or(is_digest) {
            Some("a digest is `sha256:` and 64 hexadecimal digits")
        } else {
            None
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if let Some(tag) = &self.tag {
            write!(f, ":{tag}")?;
        }
        self.digest
            .iter()
            .try_for_each(|digest| write!(f, "@{digest}"))
    }
}

const TAG_RULE: &str =
    "a tag is 1 to 128 letters, digits, `_`, `.` and `-`, and starts with neither `.` nor `-`";

/// Splits at the last `mark`, unless it belongs to the host, as the `:` of a port does.
fn split_off(text: &str, mark: char) -> (&str, Option<&str>) {
    match text.rsplit_once(mark) {
        Some((before, after)) if !after.contains('/') => (before, Some(after)),
        _ => (text, None),
    }
}

pub(super) fn is_domain(text: &str) -> bool {
    let host = match text.rsplit_once(':') {
        Some((host, port)) if !port.is_empty() && port.bytes().all(|c| c.is_ascii_digit()) => host,
        _ => text,
    };
    if let Some(address) = host
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        return !address.is_empty() && address.bytes().all(|c| c.is_ascii_hexdigit() || c == b':');
    }
    host.split('.').all(|label| {
        has_plain_ends(label)
            && label
                .bytes()
                .all(|c| c.is_ascii_alphanumeric() || c == b'-')
    })
}

fn is_path_part(part: &str) -> bool {
    let is_joint =
        |joint: &str| matches!(joint, "." | "_" | "__") || joint.bytes().all(|c| c == b'-');
    has_plain_ends(part)
        && part
            .split(|c: char| c.is_ascii_alphanumeric())
            .all(is_joint)
}

fn has_plain_ends(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain) && text.ends_with(plain)
}

fn is_tag(text: &str) -> bool {
    (1..=MAX_TAG_LENGTH).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.chars().all(is_tag_character)
}

fn is_tag_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-')
}

fn is_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!(
            (algorithm, hex.len()),
            ("sha256", 64) | ("sha384", 96) | ("sha512", 128)
        ) && hex.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_splits_into_domain_path_and_tag() {
        let cases = [
            ("app", "", "app", None),
            ("team/app:v1", "team", "app", Some("v1")),
            ("my_team/app", "", "my_team/app", None),
            ("localhost:5000/a/b", "localhost:5000", "a/b", None),
            ("[::1]:5000/a__b:_1", "[::1]:5000", "a__b", Some("_1")),
            (
                "ko://example.com/Org/Cmd:V1",
                "example.com",
                "org/cmd",
                Some("V1"),
            ),
        ];
        for (text, domain, path, tag) in cases {
            let parsed = Reference::parse(text).unwrap();
            assert_eq!(
                (parsed.domain(), parsed.path(), parsed.tag.as_deref()),
                (domain, path, tag)
            );
        }
    }

    #[test]
    fn a_pinned_reference_prints_as_written() {
        let text = format!("host:1/app:v1@sha256:{}", "a".repeat(64));
        assert_eq!(Reference::parse(&text).unwrap().to_string(), text);
    }

    #[test]
    fn malformed_references_are_refused() {
        for text in [
            "",
            "-app",
            "app:",
            "app:-x",
            "a//b",
            "a..b",
            "a___b",
            "app@sha256:12",
            "{{.X}}",
            "a b",
            "é",
            "a:b/c",
        ] {
            assert!(Reference::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn any_text_makes_a_tag() {
        assert_eq!(Reference::tag_from("-.feature/é+1"), "__feature___1");
        assert_eq!(Reference::tag_from(&"x".repeat(200)).len(), 128);
    }
}
