//! `urlParse` and `urlJoin`. As in Go, a URL may be relative, and keeps its port and case as written.

use gotmpl::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::collections::{entries, map};
use crate::template::functions::{Args, Function, Outcome, pattern, text};

pub const FUNCTIONS: &[Function] = &[("urlParse", 1, parse), ("urlJoin", 1, join)];

const PARTS: &str = concat!(
    r"(?s)^(?:(?<scheme>[A-Za-z][A-Za-z0-9+.-]*):)?",
    r"(?://(?:(?<userinfo>[^/?#]*)@)?(?<host>(?<hostname>\[[^\]]*\]|[^/?#:]*)(?::[0-9]*)?))?",
    r"(?<path>[^?#]*)(?:\?(?<query>[^#]*))?(?:#(?<fragment>.*))?$",
);
#[rustfmt::skip]
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'$').remove(b'&').remove(b'+')
    .remove(b',').remove(b'/').remove(b':').remove(b';').remove(b'=').remove(b'@');
#[rustfmt::skip]
const IN_FRAGMENT: &AsciiSet = &IN_PATH.remove(b'?').remove(b'!').remove(b'(').remove(b')').remove(b'*');

fn parse(args: &Args) -> Outcome {
    // The text is left out of the error, as it may hold a password.
    let (url, invalid) = (args.text(0), "the text is not a URL");
    let found = pattern(PARTS)?.captures(&url).ok_or(invalid)?;
    let part = |name| found.name(name).map_or("", |it| it.as_str());
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let is_rooted = part("path").is_empty() || part("path").starts_with('/');
    let (path, opaque) = match found.name("host") {
        Some(_) if !is_rooted => return Err(invalid.into()),
        None if !is_rooted && !part("scheme").is_empty() => ("", part("path")),
        _ => (part("path"), ""),
    };
    let parts = [
        ("scheme", part("scheme").to_lowercase()),
        ("userinfo", part("userinfo").into()),
        ("host", part("host").into()),
        ("hostname", part("hostname").trim_matches(['[', ']']).into()),
        ("path", decoded(path)),
        ("opaque", opaque.into()),
        ("query", part("query").into()),
        ("fragment", decoded(part("fragment"))),
    ];
    map(parts.map(|(name, text)| (name.into(), Value::String(text.into()))))
}

fn join(args: &Args) -> Outcome {
    let parts = entries(&args.0[0])?;
    let part = |name: &str| parts.get(name).map(Value::to_string).unwrap_or_default();
    let between = |before: &str, text: String, after: &str| match text.is_empty() {
        true => text,
        false => format!("{before}{text}{after}"),
    };
    let scheme = between("", part("scheme"), ":");
    let authority = between("", part("userinfo"), "@") + &part("host");
    let mut path = utf8_percent_encode(&part("path"), IN_PATH).to_string();
    if !part("host").is_empty() && !path.starts_with('/') {
        path = between("/", path, "");
    }
    let middle = match part("opaque") {
        opaque if !opaque.is_empty() => opaque,
        _ if scheme.is_empty() && authority.is_empty() => path,
        _ => between("//", authority + &path, ""),
    };
    let fragment = utf8_percent_encode(&part("fragment"), IN_FRAGMENT).to_string();
    text(scheme + &middle + &between("?", part("query"), "") + &between("#", fragment, ""))
}
