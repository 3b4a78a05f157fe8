//! Turns the wording of the kubelet, the scheduler and container runtimes into values.
//!
//! They report these causes only as text. No other module matches on it.

use std::sync::LazyLock;

use regex::Regex;

/// What a message about a pod or an exec says.
#[derive(Debug, PartialEq, Eq)]
pub enum Meaning<'a> {
    /// An object that the pod needs does not exist.
    ObjectMissing {
        kind: &'a str,
        name: &'a str,
    },
    /// A volume's source does not exist, or lacks a key.
    SourceMissing,
    /// The pod's claims have no volumes yet.
    ClaimsUnbound,
    /// The message holds the registry's answer to a pull.
    PullFailed,
    /// The kubelet waits before it tries again, and does not repeat why.
    BackingOff,
    /// The container has no such program.
    ProgramMissing,
    Other,
}

pub fn meaning(message: &str) -> Meaning<'_> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(configmap|secret|serviceaccount) "([^"]+)" not found"#)
            .expect("a fixed pattern")
    });
    let says = |words: &str| message.contains(words);
    match MISSING.captures(message).map(|found| found.extract()) {
        Some((_, [kind, name])) => Meaning::ObjectMissing { kind, name },
        None if message.starts_with("Failed to pull") => Meaning::PullFailed,
        None if says("Back-off") => Meaning::BackingOff,
        None if says("unbound immediate PersistentVolumeClaims") => Meaning::ClaimsUnbound,
        None if says("executable file") && says("not found") => Meaning::ProgramMissing,
        None if says("not found") || says("non-existent") => Meaning::SourceMissing,
        None => Meaning::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_wording_has_its_meaning() {
        #[rustfmt::skip]
        let cases = [
            (r#"MountVolume.SetUp failed for volume "v" : secret "tls" not found"#, Meaning::ObjectMissing { kind: "secret", name: "tls" }),
            ("configmap references non-existent config key: a", Meaning::SourceMissing),
            ("0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.", Meaning::ClaimsUnbound),
            (r#"Failed to pull image "a": a:latest: not found"#, Meaning::PullFailed),
            (r#"Back-off pulling image "a""#, Meaning::BackingOff),
            (r#"exec: "tar": executable file not found in $PATH"#, Meaning::ProgramMissing),
            ("Readiness probe failed: 500", Meaning::Other),
        ];
        for (message, expected) in cases {
            assert_eq!(meaning(message), expected, "{message}");
        }
    }
}
