//! Gives `deploy.kubectl.flags` their meaning, though no kubectl runs.

use crate::config::model::{KubectlFlags, Text};
use crate::error::{Error, Result};

#[derive(Default)]
pub struct KubectlMeaning {
    pub namespace: Option<String>,
    pub force: bool,
    pub skips_validation: bool,
    pub grace_period: Option<u64>,
    /// One for each flag that has no effect.
    pub warnings: Vec<Error>,
    /// One for each flag without which the deploy would reach further than its author meant.
    pub refusals: Vec<Error>,
}

impl KubectlMeaning {
    /// Fails with the first of the refusals.
    pub fn of(flags: &KubectlFlags, context: &str) -> Result<Self> {
        let meaning = Self::with_refusals(flags, context);
        (meaning.refusals.first().cloned()).map_or(Ok(meaning), Err)
    }

    pub fn with_refusals(flags: &KubectlFlags, context: &str) -> Self {
        let mut meaning = Self {
            skips_validation: flags.disable_validation,
            ..Self::default()
        };
        for (list, deletes) in [
            (&flags.global, false),
            (&flags.apply, false),
            (&flags.delete, true),
        ] {
            let mut words = list.iter().peekable();
            while let Some(word) = words.next() {
                let (name, value) = match word.value.split_once(['=', ' ']) {
                    Some(pair) => pair,
                    None if word.value.starts_with("-n") && word.value.len() > 2 => {
                        ("-n", &word.value[2..])
                    }
                    None => (
                        &*word.value,
                        words
                            .next_if(|next| !next.value.starts_with('-'))
                            .map_or("true", |next| &next.value),
                    ),
                };
                let refusal = meaning.take(word, name, value, deletes, context).err();
                meaning.refusals.extend(refusal);
            }
        }
        meaning
    }

    fn take(
        &mut self,
        word: &Text,
        name: &str,
        value: &str,
        deletes: bool,
        context: &str,
    ) -> Result<()> {
        let refuse = |hint: &str| {
            Err(
                Error::new(format!("devloop cannot follow the kubectl flag `{name}`"))
                    .at(&word.at)
                    .hint(hint),
            )
        };
        match (name, value) {
            ("--namespace" | "-n", _) => self.namespace = Some(value.into()),
            ("--force", "true") if !deletes => self.force = true,
            ("--validate", _) => {
                self.skips_validation = matches!(value, "false" | "ignore" | "warn")
            }
            ("--grace-period", _) if deletes && value.parse::<u64>().is_ok() => {
                self.grace_period = value.parse().ok()
            }
            ("--now", "true") if deletes => self.grace_period = Some(1),
            // What devloop does anyway.
            (
                "--server-side" | "--force-conflicts" | "--overwrite" | "--ignore-not-found"
                | "--prune",
                "true",
            ) => {}
            ("--wait" | "--force", "false")
            | ("--cascade", "background" | "true")
            | ("--dry-run", "none") => {}
            ("--context", _) if value == context => {}
            ("--context" | "--kubeconfig" | "--cluster" | "--server" | "-s", _) => {
                return refuse(
                    "set `deploy.kubeContext`, or pass --kube-context or --kubeconfig to devloop",
                );
            }
            ("--dry-run", _) => return refuse("use `devloop diff` or `devloop delete --dry-run`"),
            ("--selector" | "-l", _) => return refuse("choose objects with profiles or modules"),
            // The value is left out, as it may be a token.
            _ => {
                let warning = Error::new(format!(
                    "the kubectl flag `{name}` has no effect: devloop runs no kubectl"
                ));
                self.warnings.push(
                    warning
                        .at(&word.at)
                        .hint("remove it, or run kubectl in a deploy hook"),
                );
            }
        }
        Ok(())
    }
}
