//! Turns one document into a module, with its profiles applied and its defaults filled in.

use std::cell::RefCell;

use super::{Key, Loader, Request};
use crate::config::document::Document;
use crate::config::model::Config;
use crate::config::profiles::{self, ActivationContext};
use crate::config::version::Version;
use crate::config::{Module, de, defaults, rules};
use crate::error::{Error, Result};
use crate::yaml::Node;

impl Loader<'_> {
    pub(super) fn resolve(
        &mut self,
        request: &Request,
        document: &Document,
        key: Key,
    ) -> Result<Module> {
        let selection = self.selection;
        let context = || self.context.get_or_init(|| selection.context()).clone();
        let all = &document.written.profiles;
        let candidates = if selection.no_auto_activation {
            &[]
        } else {
            &all[..]
        };
        let automatic = profiles::activated(
            candidates,
            &ActivationContext {
                command: selection.mode.name(),
                context: &context,
            },
        )?;
        let on = profiles::choose(
            all,
            automatic.iter().map(|(profile, _)| *profile).collect(),
            &request.profiles,
        );
        let tree = profiles::apply(document, &on)?;
        let problems = RefCell::new(Vec::new());
        let section = |name: &str, node: &Node| {
            problems.borrow_mut().extend(rules::problem(name, node));
            rules::check_version(name, node, document.version)
        };
        let is_new = key.wanted && !self.visits.contains_key(&key);
        // Only a patch can have added an unknown field, and Skaffold ignores those.
        let unknown_field = |error: Error| {
            if document.version == Version::native() {
                return Err(error);
            }
            if is_new {
                self.reporter
                    .warn(error.note("a profile's patch adds it, to no effect"));
            }
            Ok(())
        };
        let mut config: Config = de::from_node(
            &tree,
            de::FieldChecks {
                section: &section,
                unknown_field: &unknown_field,
            },
        )
        .map_err(|error| document.original.reword_field(error, &tree))?;
        defaults::fill(&mut config, &tree);
        let by_context = automatic
            .iter()
            .filter(|(profile, _)| on.contains(profile))
            .flat_map(|(_, held)| held);
        if let Some(rule) = by_context
            .filter_map(|entry| entry.kube_context.as_ref())
            .next()
            && let (Some(target), None) = (&config.deploy.kube_context, &selection.kube_context)
            && **target != context()?
        {
            let message = format!(
                "the context `{}` switches this profile on, but `deploy.kubeContext` is `{target}`",
                context()?
            );
            problems.borrow_mut().push(
                Error::new(message)
                    .at(&rule.at)
                    .hint("choose one with --kube-context"),
            );
        }
        if is_new {
            self.problems.extend(problems.into_inner());
        }
        Ok(Module {
            name: document.name().map(str::to_owned),
            file: request.source.name(),
            document: key.document,
            dir: request.dir.clone(),
            requires: Vec::new(),
            profiles: on.iter().map(|profile| profile.name.clone()).collect(),
            written_profiles: all.clone(),
            native: document.version == Version::native(),
            remote: request.remote,
            config,
            tree,
        })
    }
}
