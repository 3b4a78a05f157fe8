//! `semver` and `semverCompare`, by the rules of Sprig 2, which differ from Cargo's and from Helm's.

use std::cmp::Ordering;
use std::sync::LazyLock;

use gotmpl::Value;
use regex::Regex;
use semver::{BuildMetadata, Prerelease, Version};

use crate::template::functions::{Args, Function, Outcome, text};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    ("semver", 1, |a| text(version(&a.text(0))?.to_string())),
    ("semverCompare", 2, |a| satisfies(&a.text(0), &version(&a.text(1))?).map(Value::Bool)),
];

#[rustfmt::skip]
pub const METHODS: [&str; 13] = [
    "Major", "Minor", "Patch", "Prerelease", "Metadata", "String", "IncMajor", "IncMinor", "IncPatch",
    "Compare", "LessThan", "GreaterThan", "Equal",
];

static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"([0-9]+|[xX*])";
    let form = format!(r"^v?{number}(?:\.{number})?(?:\.{number})?(?:-([^+]+))?(?:\+(.+))?$");
    Regex::new(&form).expect("a valid regex")
});

/// None if the receiver is no version, or has no such method.
pub fn method(receiver: &str, name: &str, args: &Args) -> Option<Outcome> {
    let own = Version::parse(receiver).ok()?;
    let Version {
        major,
        minor,
        patch,
        ..
    } = own;
    let number = |number: u64| Ok(Value::Int(number.try_into().unwrap_or(i64::MAX)));
    let next = |major, minor, patch| text(Version::new(major, minor, patch).to_string());
    let order = || version(&args.text(0)).map(|other| own.cmp_precedence(&other));
    Some(match (name, args.0) {
        ("Major", []) => number(major),
        ("Minor", []) => number(minor),
        ("Patch", []) => number(patch),
        ("Prerelease", []) => text(own.pre.as_str()),
        ("Metadata", []) => text(own.build.as_str()),
        ("String", []) => text(receiver),
        ("IncMajor", []) => next(major.saturating_add(1), 0, 0),
        ("IncMinor", []) => next(major, minor.saturating_add(1), 0),
        // The release after a prerelease has the same numbers.
        ("IncPatch", []) => next(
            major,
            minor,
            patch.saturating_add(own.pre.is_empty().into()),
        ),
        ("Compare", [_]) => order().map(|it| Value::Int(it as i64)),
        ("LessThan", [_]) => order().map(|it| Value::Bool(it.is_lt())),
        ("GreaterThan", [_]) => order().map(|it| Value::Bool(it.is_gt())),
        ("Equal", [_]) => order().map(|it| Value::Bool(it.is_eq())),
        _ => return None,
    })
}

/// A version, with 0 for each number that is missing or open, and the place of its first `x` or `*`.
fn read(written: &str) -> Option<(Version, Option<usize>)> {
    let found = VERSION.captures(written)?;
    let part = |index: usize| found.get(index).map_or("", |it| it.as_str());
    let open = (0..3).find(|place| matches!(part(place + 1), "x" | "X" | "*"));
    let number = |place: usize| match part(place + 1) {
        digits if digits.is_empty() || open.is_some_and(|open| open <= place) => Some(0),
        digits => digits.parse().ok(),
    };
    let version = Version {
        pre: Prerelease::new(part(4)).ok()?,
        build: BuildMetadata::new(part(5)).ok()?,
        ..Version::new(number(0)?, number(1)?, number(2)?)
    };
    Some((version, open))
}

fn version(written: &str) -> Result<Version, String> {
    match read(written) {
        Some((version, None)) => Ok(version),
        _ => Err(format!("`{written}` is not a semantic version")),
    }
}

/// `||` separates alternatives, and a comma conditions that must all hold.
fn satisfies(constraint: &str, version: &Version) -> Result<bool, String> {
    let mut any = false;
    for alternative in constraint.split("||") {
        let mut all = true;
        for condition in alternative.split(',').map(str::trim) {
            let outcome = match condition.split_once(" - ") {
                Some((low, high)) => (holds(">=", low, version).zip(holds("<=", high, version)))
                    .map(|(above, below)| above && below),
                None => {
                    let bound = condition.trim_start_matches(['<', '>', '=', '!', '~', '^']);
                    holds(&condition[..condition.len() - bound.len()], bound, version)
                }
            };
            all &= outcome.ok_or_else(|| format!("`{condition}` is not a version constraint"))?;
        }
        any |= all;
    }
    Ok(any)
}

fn holds(operator: &str, written: &str, version: &Version) -> Option<bool> {
    let written = written.trim();
    let (bound, open) = read(written)?;
    // `1` means `1.x`, but `1.2` means `1.2.0`.
    let is_one_number = !written.split(['-', '+']).next()?.contains('.');
    let open = open.or(is_one_number.then_some(1));
    let order = version.cmp_precedence(&bound);
    let major = version.major.cmp(&bound.major);
    let minor = match open {
        Some(1) => Ordering::Equal,
        _ => version.minor.cmp(&bound.minor),
    };
    let is_any =
        matches!(open, None | Some(0)) && (bound.major, bound.minor, bound.patch) == (0, 0, 0);
    let is_close = order.is_ge() && (is_any || (major.is_eq() && minor.is_eq()));
    let outcome = match (operator, open) {
        ("!=", None) => return Some(order.is_ne()),
        ("!=", _) => major.is_ne() || minor.is_ne(),
        ("" | "=", None) => order.is_eq(),
        ("" | "=" | "~" | "~>", _) => is_close,
        ("^", _) => order.is_ge() && major.is_eq(),
        (">", _) => order.is_gt(),
        (">=" | "=>", _) => order.is_ge(),
        ("<", None) => order.is_lt(),
        ("<=" | "=<", None) => order.is_le(),
        ("<" | "<=" | "=<", _) => major.is_le() && minor.is_le(),
        _ => return None,
    };
    // A prerelease satisfies only a bound that is one itself.
    Some(outcome && (version.pre.is_empty() || !bound.pre.is_empty()))
}
