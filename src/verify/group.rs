//! The containers that one command runs together.

use std::time::Duration;

use crate::config::Project;
use crate::config::model::{Container, ExecutionMode};
use crate::error::{Error, Result};
use crate::event::Task;

pub struct Group<'a> {
    pub(super) task: fn(String) -> Task,
    pub(super) members: Vec<Member<'a>>,
    /// The first failure stops the rest.
    pub(super) fails_fast: bool,
}

pub(super) struct Member<'a> {
    pub name: &'a str,
    pub container: &'a Container,
    pub timeout: Option<Duration>,
    pub uses_local_images: bool,
}

impl<'a> Group<'a> {
    pub fn of_checks(project: &'a Project) -> Result<Self> {
        let checks = project
            .modules
            .iter()
            .flat_map(|module| &module.config.verify);
        let members: Vec<_> = checks
            .map(|check| {
                Member::new(
                    &check.name,
                    &check.container,
                    check.timeout,
                    &check.execution_mode,
                )
            })
            .collect::<Result<_>>()?;
        if members.is_empty() {
            return Err(Error::new("the project has no `verify` section")
                .hint("if a profile adds one, choose it with --profile"));
        }
        Ok(Self {
            task: Task::Verify,
            members,
            fails_fast: false,
        })
    }

    pub fn of_action(project: &'a Project, name: &str) -> Result<Self> {
        let actions = || {
            project
                .modules
                .iter()
                .flat_map(|module| &module.config.custom_actions)
        };
        let action = actions()
            .find(|action| action.name.as_str() == name)
            .ok_or_else(|| {
                Error::new(format!("`customActions` has no entry named `{name}`"))
                    .suggest(name, actions().map(|action| &action.name))
            })?;
        let members = action.containers.iter().map(|container| {
            Member::new(
                &container.name,
                container,
                action.timeout,
                &action.execution_mode,
            )
        });
        Ok(Self {
            task: Task::Action,
            members: members.collect::<Result<_>>()?,
            fails_fast: action.fail_fast.unwrap_or(true),
        })
    }

    pub fn uses(&self, image: &str) -> bool {
        self.members
            .iter()
            .any(|member| member.container.image.as_str() == image)
    }
}

impl<'a> Member<'a> {
    fn new(
        name: &'a str,
        container: &'a Container,
        seconds: Option<u64>,
        mode: &ExecutionMode,
    ) -> Result<Self> {
        if let Some(in_cluster) = &mode.kubernetes_cluster {
            let error = Error::new("devloop does not implement `executionMode.kubernetesCluster`")
                .at(&in_cluster.at);
            return Err(error.hint("use `executionMode.local`, or deploy a Job with the manifests: devloop waits for it"));
        }
        let uses_local_images = mode
            .local
            .as_ref()
            .is_some_and(|local| local.use_local_images);
        Ok(Self {
            name,
            container,
            timeout: seconds.map(Duration::from_secs),
            uses_local_images,
        })
    }
}
