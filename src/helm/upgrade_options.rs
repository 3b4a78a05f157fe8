//! What a release's config and Helm flags ask of an install or upgrade, and whether devloop can do
//! all of that itself.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::SignedDuration;

use super::flags::take_values;
use super::release::Release;
use crate::error::{Error, Result};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_HISTORY_MAX: usize = 10;

/// Flags that give values.
const VALUE_FLAGS: [&str; 7] = [
    "--set",
    "--set-string",
    "--set-file",
    "--set-json",
    "--set-literal",
    "--values",
    "-f",
];
/// Flags with an argument that matter only to the render, which `helm` does either way.
const RENDER_FLAGS: [&str; 16] = [
    "--version",
    "--repo",
    "--username",
    "--password",
    "--ca-file",
    "--cert-file",
    "--key-file",
    "--keyring",
    "--post-renderer",
    "--post-renderer-args",
    "--registry-config",
    "--repository-cache",
    "--repository-config",
    "--kube-context",
    "--burst-limit",
    "--qps",
];
/// Switches that matter only to the render, or that ask for what devloop does anyway.
const HARMLESS_SWITCHES: [&str; 14] = [
    "--devel",
    "--insecure-skip-tls-verify",
    "--plain-http",
    "--pass-credentials",
    "--verify",
    "--dependency-update",
    "--render-subchart-notes",
    "--skip-schema-validation",
    "--enable-dns",
    "--debug",
    "--hide-notes",
    "--install",
    "-i",
    "--force-conflicts",
];
/// With one of these, Helm reaches another server or is another user than devloop.
const ACCESS_VARIABLES: [&str; 7] = [
    "HELM_KUBEAPISERVER",
    "HELM_KUBETOKEN",
    "HELM_KUBEASUSER",
    "HELM_KUBEASGROUPS",
    "HELM_KUBECAFILE",
    "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
    "HELM_KUBETLS_SERVER_NAME",
];

#[derive(Debug, Default, PartialEq)]
pub struct UpgradeOptions {
    pub wait: bool,
    pub wait_for_jobs: bool,
    /// For each hook, and for the wait.
    pub timeout: Duration,
    pub no_hooks: bool,
    pub skip_crds: bool,
    pub create_namespace: bool,
    pub take_ownership: bool,
    pub skip_validation: bool,
    pub history_max: usize,
    pub description: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// Whether the flags give values, or have the last ones dropped.
    pub replaces_values: bool,
    /// Why only `helm` itself can do what is asked.
    pub unsupported: Option<String>,
}

impl Release {
    pub fn upgrade_options(&self, is_upgrade: bool) -> UpgradeOptions {
        let spec = &self.spec;
        let history_max = variable("HELM_MAX_HISTORY").and_then(|text| text.parse().ok());
        let mut options = UpgradeOptions {
            wait: spec.wait,
            timeout: DEFAULT_TIMEOUT,
            create_namespace: spec.create_namespace,
            history_max: history_max.unwrap_or(DEFAULT_HISTORY_MAX),
            ..UpgradeOptions::default()
        };
        if spec.use_secrets {
            options.unsupported = Some("`useHelmSecrets` runs a plugin".into());
        } else if spec.recreate_pods && is_upgrade {
            options.unsupported = Some("it has `recreatePods`".into());
        }
        options.read_flags(&spec.flags.global);
        options.read_flags(self.flags_for(is_upgrade));
        options
    }

    /// Whether the values of the last revision go into the next, which only `helm` can do.
    pub fn reuses_values(&self) -> bool {
        (self.spec.flags.upgrade.iter()).any(|flag| flag.contains("reuse-values"))
    }

    /// Whether a release that exists is upgraded.
    pub fn upgrades(&self) -> bool {
        self.upgrades
    }

    pub fn global_flags(&self) -> &[String] {
        &self.spec.flags.global
    }

    /// The inventory, the status check and the release must all be in one cluster.
    pub fn check_cluster_flags(&self, context: &str) -> Result<()> {
        let flags = &self.spec.flags;
        let mut flags = [&*flags.global, &flags.install, &flags.upgrade].concat();
        let contexts = take_values(&mut flags, "--kube-context");
        if contexts.iter().all(|named| named == context)
            && take_values(&mut flags, "--kubeconfig").is_empty()
        {
            return Ok(());
        }
        Err(Error::new("Helm's `flags` cannot choose the cluster")
            .hint("set `deploy.kubeContext`, or pass --kube-context or --kubeconfig to devloop"))
    }

    pub(super) fn flags_for(&self, is_upgrade: bool) -> &[String] {
        match is_upgrade {
            true => &self.spec.flags.upgrade,
            false => &self.spec.flags.install,
        }
    }
}

impl UpgradeOptions {
    fn read_flags(&mut self, flags: &[String]) {
        let mut rest = flags.iter().map(String::as_str);
        while let Some(flag) = rest.next() {
            let (name, attached) = match flag.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (flag, None),
            };
            if self.read_flag(name, attached, &mut rest).is_none() {
                // A word that is no flag's name may be a secret.
                let shown = if name.starts_with("--") {
                    name
                } else {
                    "an argument"
                };
                let reason = format!("devloop does not handle {shown} in Helm's `flags`");
                self.unsupported.get_or_insert(reason);
            }
        }
    }

    /// `None` if the flag or its value is not known.
    fn read_flag<'a>(
        &mut self,
        name: &str,
        attached: Option<&'a str>,
        rest: &mut dyn Iterator<Item = &'a str>,
    ) -> Option<()> {
        let switch = || attached.map_or(Some(true), |value| value.parse().ok());
        let mut argument = || attached.or_else(|| rest.next());
        match name {
            "--wait" => {
                self.wait |= match attached {
                    Some("watcher" | "legacy") => true,
                    Some("hookOnly") => false,
                    _ => switch()?,
                }
            }
            "--wait-for-jobs" => self.wait_for_jobs = switch()?,
            "--no-hooks" => self.no_hooks = switch()?,
            "--skip-crds" => self.skip_crds = switch()?,
            "--create-namespace" => self.create_namespace |= switch()?,
            "--take-ownership" => self.take_ownership = switch()?,
            "--disable-openapi-validation" => self.skip_validation = switch()?,
            "--reset-values" => self.replaces_values |= switch()?,
            "--history-max" => self.history_max = argument()?.parse().ok()?,
            "--description" => self.description = Some(argument()?.into()),
            "--timeout" => {
                self.timeout = argument()?
                    .parse::<SignedDuration>()
                    .ok()?
                    .try_into()
                    .ok()?
            }
            "--labels" | "-l" => {
                for pair in argument()?.split(',') {
                    let (key, value) = pair.split_once('=')?;
                    self.labels.insert(key.into(), value.into());
                }
            }
            _ if VALUE_FLAGS.contains(&name) => self.replaces_values |= argument().is_some(),
            _ if RENDER_FLAGS.contains(&name) => drop(argument()?),
            _ if HARMLESS_SWITCHES.contains(&name) => drop(switch()?),
            _ => return None,
        }
        Some(())
    }
}

/// Why Helm's records are not the Secrets that devloop would read, if they are not.
pub fn foreign_storage() -> Option<String> {
    let driver = variable("HELM_DRIVER").filter(|name| name != "secret" && name != "secrets");
    if let Some(driver) = driver {
        return Some(format!("HELM_DRIVER is `{driver}`"));
    }
    let set = ACCESS_VARIABLES
        .iter()
        .find(|name| variable(name).is_some());
    set.map(|name| format!("{name} is set"))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(flags: &str) -> UpgradeOptions {
        let mut options = UpgradeOptions::default();
        options.read_flags(&Vec::from_iter(flags.split(' ').map(String::from)));
        options
    }

    #[test]
    fn flags_are_read_in_both_spellings() {
        let expected = UpgradeOptions {
            wait: true,
            timeout: Duration::from_secs(90),
            history_max: 3,
            replaces_values: true,
            ..UpgradeOptions::default()
        };
        let flags =
            "--wait --timeout 1m30s --history-max=3 --no-hooks=false --set --atomic --devel";
        assert_eq!(read(flags), expected);
    }

    #[test]
    fn anything_else_is_left_to_helm_and_named_without_its_value() {
        let cases = [
            ("--atomic --wait", "--atomic"),
            ("--kube-token=sesame", "--kube-token"),
            ("--timeout soon", "--timeout"),
            ("sesame", "an argument"),
        ];
        for (flags, named) in cases {
            let expected = format!("devloop does not handle {named} in Helm's `flags`");
            assert_eq!(read(flags).unsupported, Some(expected));
        }
    }
}
