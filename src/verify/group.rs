//! The containers that one command runs together.

use std::time::Duration;

use crate::config::model::{ClusterExecution, Container, ExecutionMode, Located};
use crate::config::{Module, Project};
use crate::error::{Error, Result};
use crate::event::Task;

pub struct Group<'a> {
    pub members: Vec<Member<'a>>,
    /// The first failure stops the rest.
    pub(super) fails_fast: bool,
}

pub struct Member<'a> {
    pub name: &'a str,
    pub module: &'a Module,
    pub container: &'a Container,
    pub(super) task: Task,
    pub(super) timeout: Option<Duration>,
    pub(super) mode: &'a ExecutionMode,
}

impl<'a> Group<'a> {
    pub fn of_checks(project: &'a Project) -> Result<Self> {
        let of_module = |module: &'a Module| {
            module.config.verify.iter().map(move |check| Member {
                name: &check.name,
                module,
                container: &check.container,
                task: Task::Verify(check.name.to_string()),
                timeout: time_limit(check.timeout),
                mode: &check.execution_mode,
            })
        };
        let members: Vec<_> = project.modules.iter().flat_map(of_module).collect();
        if members.is_empty() {
            return Err(Error::new("the project has no `verify` section")
                .hint("if a profile adds one, choose it with --profile"));
        }
        Ok(Self {
            members,
            fails_fast: false,
        })
    }

    pub fn of_action(project: &'a Project, name: &str) -> Result<Self> {
        let of_module =
            |module: &'a Module| (module.config.custom_actions.iter()).map(move |it| (module, it));
        let actions = || project.modules.iter().flat_map(of_module);
        let (module, action) = actions()
            .find(|(_, action)| action.name.as_str() == name)
            .ok_or_else(|| {
                Error::new(format!("`customActions` has no entry named `{name}`"))
                    .suggest(name, actions().map(|(_, action)| &action.name))
            })?;
        let members = action.containers.iter().map(|container| Member {
            name: &container.name,
            module,
            container,
            task: Task::Action(container.name.to_string()),
            timeout: time_limit(action.timeout),
            mode: &action.execution_mode,
        });
        Ok(Self {
            members: members.collect(),
            fails_fast: action.fail_fast.unwrap_or(true),
        })
    }

    pub fn uses(&self, image: &str) -> bool {
        self.members
            .iter()
            .any(|member| member.container.image.as_str() == image)
    }
}

impl Member<'_> {
    /// None if it runs on the Docker engine.
    pub fn job_settings(&self) -> Option<&Located<ClusterExecution>> {
        self.mode.kubernetes_cluster.as_ref()
    }
}

/// A limit of zero is none.
fn time_limit(seconds: Option<u64>) -> Option<Duration> {
    seconds.filter(|it| *it > 0).map(Duration::from_secs)
}
