//! Checks for errors that involve several sections or modules.

use std::collections::HashMap;

use super::model::{Config, Text};
use super::{ContextPattern, Module};
use crate::error::Error;

pub fn problems(modules: &[Module]) -> Vec<Error> {
    let configs = || modules.iter().map(|module| &module.config);
    let artifacts = || configs().flat_map(|config| &config.build.artifacts);
    let mut found = Vec::new();
    found.extend(repeated(
        "image",
        artifacts().map(|artifact| &artifact.image),
    ));
    found.extend(repeated(
        "`verify` name",
        configs()
            .flat_map(|config| &config.verify)
            .map(|check| &check.name),
    ));
    found.extend(repeated(
        "action",
        configs()
            .flat_map(|config| &config.custom_actions)
            .map(|action| &action.name),
    ));
    for pattern in configs().flat_map(|config| &config.deploy.allowed_contexts) {
        found.extend(
            ContextPattern::new(pattern)
                .err()
                .map(|it| it.at(&pattern.at)),
        );
    }
    found.extend(
        modules
            .iter()
            .filter_map(|module| module.check_templates().err()),
    );
    found.extend(configs().flat_map(misplaced_with_change));
    for rule in artifacts()
        .flat_map(|artifact| &artifact.sync)
        .flat_map(|sync| &sync.manual)
    {
        if !rule.src.starts_with(&rule.strip) {
            let message = format!(
                "`{}` does not start with its `strip`, `{}`",
                rule.src, rule.strip
            );
            found.push(Error::new(message).at(&rule.src.at));
        }
    }
    found
}

pub fn repeated<'a>(what: &str, mut names: impl Iterator<Item = &'a Text>) -> Option<Error> {
    let mut seen = HashMap::new();
    names.find_map(|name| {
        let first = seen
            .insert(&name.value, &name.at)
            .filter(|_| !name.is_empty())?;
        let error = Error::new(format!("the {what} `{name}` is defined twice"));
        Some(
            error
                .at(&name.at)
                .hint(format!("rename this one or the one at {first}")),
        )
    })
}

pub fn disagreement<'a>(field: &str, mut values: impl Iterator<Item = &'a Text>) -> Option<Error> {
    let first = values.next()?;
    let other = values.find(|other| *other != first)?;
    let error = Error::new(format!(
        "`{field}` is `{other}` here and `{first}` at {}",
        first.at
    ));
    Some(
        error
            .at(&other.at)
            .hint("a project has only one: make them agree"),
    )
}

fn misplaced_with_change(config: &Config) -> Option<Error> {
    let (build, deploy) = (&config.build, &config.deploy);
    let of_build = build
        .artifacts
        .iter()
        .map(|artifact| &artifact.hooks)
        .chain([&build.hooks]);
    let of_sync = build
        .artifacts
        .iter()
        .flat_map(|artifact| &artifact.sync)
        .map(|sync| &sync.hooks);
    let of_deploy = deploy
        .kubectl
        .iter()
        .map(|kubectl| &kubectl.hooks)
        .chain(deploy.helm.iter().map(|helm| &helm.hooks));
    let hook = of_build
        .flat_map(|hooks| hooks.before.iter().chain(&hooks.after))
        .chain(
            of_sync
                .flat_map(|hooks| hooks.before.iter().chain(&hooks.after))
                .flat_map(|hook| &hook.host),
        )
        .chain(
            of_deploy
                .flat_map(|hooks| hooks.before.iter().chain(&hooks.after))
                .flat_map(|hook| &hook.host),
        )
        .chain(
            config
                .manifests
                .hooks
                .before
                .iter()
                .flat_map(|hook| &hook.host),
        )
        .find(|hook| hook.with_change)?;
    Some(Error::new("`withChange` works only under `manifests.hooks.after`").at(&hook.command.at))
}
