//! Turns the wording of the kubelet, the scheduler and container runtimes into values.
//!
//! They report these causes only as text. No other module matches on it.

use std::sync::LazyLock;

use regex::Regex;

/// What a message about a pod or an exec says.
#[derive(Debug, PartialEq, Eq)]
pub enum Meaning<'a> {
    /// An object that the pod or its claim needs does not exist.
    ObjectMissing {
        plural: &'static str,
        name: &'a str,
    },
    /// A ConfigMap or Secret lacks a key.
    KeyMissing {
        plural: &'static str,
        holder: KeyHolder<'a>,
        key: &'a str,
    },
    /// The pod's claims have no volumes yet.
    ClaimsUnbound,
    /// A node has joined, and takes no pods yet.
    NodeStarting,
    /// Other pods hold what this one needs of a node.
    NodesFull,
    /// The kubelet stops a container that has failed its `startup` or `liveness` probe.
    KilledByProbe(&'a str),
    KilledByHook,
    /// One attempt of a `Startup`, `Liveness` or `Readiness` probe has failed.
    ProbeFailed {
        probe: &'a str,
        why: &'a str,
    },
    /// The container has no such program.
    ProgramMissing,
    /// A limit, a timeout or a server's error, which the kubelet gets past by trying again.
    Temporary,
    /// The kubelet waits before it pulls again, and does not repeat why.
    BackingOff,
    Other,
}

#[derive(Debug, PartialEq, Eq)]
pub enum KeyHolder<'a> {
    Named(&'a str),
    /// The source of the pod's volume of this name.
    Volume(&'a str),
}

type Reader = for<'a> fn(&[&'a str]) -> Meaning<'a>;

/// The first pattern that matches decides.
#[rustfmt::skip]
const WORDINGS: [(&str, Reader); 12] = [
    (r"^(Startup|Liveness|Readiness) probe (?:failed|errored[^:]*): ?(.*)", |it| Meaning::ProbeFailed { probe: it[0], why: it[1] }),
    (r"failed (startup|liveness) probe", |it| Meaning::KilledByProbe(it[0])),
    (r"^FailedPostStartHook", |_| Meaning::KilledByHook),
    (r#"\b(configmap|secret|serviceaccount|persistentvolumeclaim|storageclass)(?:\.storage\.k8s\.io)? "([^"]+)" not found"#,
        |it| Meaning::ObjectMissing { plural: plural(it[0]), name: it[1] }),
    (r"couldn't find key (\S+) in (ConfigMap|Secret) [^/]+/(\S+)",
        |it| Meaning::KeyMissing { plural: plural(it[1]), holder: KeyHolder::Named(it[2]), key: it[0] }),
    (r#"for volume "([^"]+)" : (?:configmap )?references non-existent (config|secret) key: (\S+)"#,
        |it| Meaning::KeyMissing { plural: plural(it[1]), holder: KeyHolder::Volume(it[0]), key: it[2] }),
    (r"unbound immediate PersistentVolumeClaims", |_| Meaning::ClaimsUnbound),
    (r"taint \{[^}]*(?:not-ready|uninitialized|unregistered)", |_| Meaning::NodeStarting),
    (r"Insufficient |Too many pods|free ports|anti-affinity", |_| Meaning::NodesFull),
    (r"executable file.*not found", |_| Meaning::ProgramMissing),
    // Each has a space in it, so the name of an image cannot match.
    (r"(?i)QPS exceeded|too many requests|toomanyrequests: |rate limit|(?:i/o|handshake|gateway) time-?out|timeout exceeded|timed out|deadline exceeded|context canceled|connection reset|unexpected EOF|: EOF|internal server error|bad gateway|service unavailable|registry is unavailable|server misbehaving|failed to reserve",
        |_| Meaning::Temporary),
    (r#"^Back-off pulling image "[^"]*"$"#, |_| Meaning::BackingOff),
];

pub fn meaning(message: &str) -> Meaning<'_> {
    static PATTERNS: LazyLock<[Regex; 12]> = LazyLock::new(|| {
        WORDINGS.map(|(pattern, _)| Regex::new(pattern).expect("a fixed pattern"))
    });
    for (pattern, (_, read)) in PATTERNS.iter().zip(WORDINGS) {
        if let Some(found) = pattern.captures(message) {
            let parts = found.iter().skip(1).flatten().map(|part| part.as_str());
            return read(&Vec::from_iter(parts));
        }
    }
    Meaning::Other
}

/// Whether an event's message holds the registry's answer to a pull of this image.
pub fn is_failed_pull(message: &str, image: &str) -> bool {
    message.starts_with(&format!("Failed to pull image \"{image}\""))
}

/// Whether `tar` has said that a path does not exist.
pub fn is_missing_file(message: &str) -> bool {
    message.starts_with("tar: ") && message.contains("No such file or directory")
}

fn plural(kind: &str) -> &'static str {
    match kind {
        "secret" | "Secret" => "secrets",
        "serviceaccount" => "serviceaccounts",
        "persistentvolumeclaim" => "persistentvolumeclaims",
        "storageclass" => "storageclasses",
        _ => "configmaps",
    }
}

#[cfg(test)]
mod tests {
    use super::KeyHolder::{Named, Volume};
    use super::*;

    #[test]
    fn each_wording_has_its_meaning() {
        #[rustfmt::skip]
        let cases = [
            (r#"MountVolume.SetUp failed for volume "v" : secret "tls" not found"#, Meaning::ObjectMissing { plural: "secrets", name: "tls" }),
            (r#"storageclass.storage.k8s.io "fast" not found"#, Meaning::ObjectMissing { plural: "storageclasses", name: "fast" }),
            (r#"MountVolume.SetUp failed for volume "v" : configmap references non-existent config key: a"#, Meaning::KeyMissing { plural: "configmaps", holder: Volume("v"), key: "a" }),
            (r#"MountVolume.SetUp failed for volume "v" : references non-existent secret key: a"#, Meaning::KeyMissing { plural: "secrets", holder: Volume("v"), key: "a" }),
            ("couldn't find key a in Secret shop/db", Meaning::KeyMissing { plural: "secrets", holder: Named("db"), key: "a" }),
            ("driver name disk.example.com not found in the list of registered CSI drivers", Meaning::Other),
            ("0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.", Meaning::ClaimsUnbound),
            ("0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint {node.kubernetes.io/not-ready: }.", Meaning::NodeStarting),
            ("0/1 nodes are available: 1 Insufficient memory.", Meaning::NodesFull),
            ("Container web failed startup probe, will be restarted", Meaning::KilledByProbe("startup")),
            ("Liveness probe failed: timed out\nmore", Meaning::ProbeFailed { probe: "Liveness", why: "timed out" }),
            (r#"Back-off pulling image "a""#, Meaning::BackingOff),
            (r#"Back-off pulling image "a": ErrImagePull: pull QPS exceeded"#, Meaning::Temporary),
            ("unexpected status code https://r.example/v2/a/manifests/1: 429 Too Many Requests", Meaning::Temporary),
            (r#"Failed to pull image "timeout:503": timeout:503: not found"#, Meaning::Other),
            (r#"exec: "tar": executable file not found in $PATH"#, Meaning::ProgramMissing),
        ];
        for (message, expected) in cases {
            assert_eq!(meaning(message), expected, "{message}");
        }
    }
}
