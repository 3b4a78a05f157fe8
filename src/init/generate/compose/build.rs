//! `build` and `develop`.

use super::Reader;
use super::field::Field;
use super::files::is_remote;
use crate::config::model::{Artifact, BuildArgs, DockerBuild, DockerSecret, Text};
use crate::error::Result;
use crate::init::generate::service::{Service, Watch};
use crate::init::generate::value::Value;
use crate::init::generate::{credentials, relative};
use crate::location::absolute;

impl Reader<'_> {
    pub(super) fn build(&mut self, field: &Field, service: &mut Service) -> Result<()> {
        if !field.is_set() {
            return Ok(());
        }
        let mut section = field.long_form("context")?;
        let written = section.take("context");
        let context = match written.value()? {
            Some(url) if is_remote(&url.resolved()) => {
                let message = "a remote build context is not carried over";
                self.warn(
                    &written,
                    message,
                    "clone it, and name the folder in `context`",
                );
                return Ok(());
            }
            Some(path) => written.resolve(&written.fill_in(&path)),
            None => field.resolve("."),
        };
        let dockerfile = section.take("dockerfile").text()?.unwrap_or_default();
        let dockerfile = relative(
            &absolute(context.join(dockerfile.replace('\\', "/"))),
            &context,
        );
        let is_usual = matches!(&*dockerfile, "." | "Dockerfile");
        let inline = section.take("dockerfile_inline");
        service.inline_dockerfile = inline.value()?;
        let ssh = section.take("ssh");
        let mut keys = ssh.items().into_iter().filter(Field::is_single);
        let docker = DockerBuild {
            dockerfile: if is_usual {
                Text::default()
            } else {
                dockerfile.into()
            },
            target: section.take("target").text()?,
            build_args: self.build_args(&section.take("args"))?,
            network: section.take("network").text()?.map(Text::from),
            cache_from: section
                .take("cache_from")
                .texts()?
                .into_iter()
                .map(Text::from)
                .collect(),
            pull_parent: section.take("pull").is_true()?,
            no_cache: section.take("no_cache").is_true()?,
            secrets: self.build_secrets(&section.take("secrets"))?,
            ssh: keys
                .next()
                .map(|key| key.required())
                .transpose()?
                .map(Text::from),
            ..DockerBuild::default()
        };
        if ssh.items().len() > usize::from(docker.ssh.is_some()) {
            let message = "not all of `build.ssh` is carried over";
            self.warn(
                &ssh,
                message,
                "pass --ssh in the artifact's `docker.cliFlags`",
            );
        }
        service.build = Some(Artifact {
            context: relative(&context, self.root).into(),
            docker: (docker != DockerBuild::default()).then_some(docker),
            ..Artifact::default()
        });
        self.leave_out(section);
        Ok(())
    }

    /// An argument with no value takes it from the environment of each build.
    fn build_args(&mut self, field: &Field) -> Result<BuildArgs> {
        let mut arguments = BuildArgs::new();
        for (name, value) in field.pairs()? {
            let Some(value) = value else {
                arguments.insert(name, None);
                continue;
            };
            let written = if holds_secret(&name, &value) {
                let message =
                    format!("the build argument {name} looks secret, so its value is left out");
                self.warn(
                    field,
                    &message,
                    &format!("set {name} in the environment of devloop"),
                );
                None
            } else {
                // The config reads it as a template.
                Some(field.fill_in(&value).replace("{{", r#"{{"{{"}}"#).into())
            };
            arguments.insert(name, written);
        }
        Ok(arguments)
    }

    fn build_secrets(&mut self, field: &Field) -> Result<Vec<DockerSecret>> {
        let mut secrets = Vec::new();
        for item in field.items() {
            let mut section = item.long_form("source")?;
            let name = section
                .take("source")
                .text()?
                .ok_or_else(|| item.needs("a `source`"))?;
            let mut declared = self.declared(&name, &item, true)?.section()?;
            let src = declared
                .take("file")
                .file()?
                .map(|it| relative(&it, self.root));
            let env = declared
                .take("environment")
                .text()?
                .filter(|_| src.is_none());
            secrets.push(DockerSecret {
                id: section.take("target").text()?.unwrap_or(name).into(),
                src: src.map(Text::from),
                env: env.map(Text::from),
            });
            self.leave_out(section);
        }
        Ok(secrets)
    }

    pub(super) fn watches(&mut self, field: &Field, service: &mut Service) -> Result<()> {
        let mut develop = field.section()?;
        for item in develop.take("watch").items() {
            let mut section = item.section()?;
            let path = section
                .take("path")
                .file()?
                .ok_or_else(|| item.needs("a `path`"))?;
            let action = section.take("action").text()?.unwrap_or_default();
            let mut exec = section.take("exec").section()?;
            let command = self.words(&exec.take("command"))?;
            // A rebuild has the same outcome, and puts no value into the config.
            let line = Vec::from_iter(command.iter().map(|word| &*word.text)).join(" ");
            let is_plain = command.iter().all(|it| it.variables.is_empty())
                && credentials::find(&line).is_empty();
            let target = section.take("target").text()?;
            service.watches.push(Watch {
                path,
                target: target.filter(|_| action.starts_with("sync") && is_plain),
                restart: action == "sync+restart",
                command: command.iter().map(Value::resolved).collect(),
            });
            section.skip(&["initial_sync"]);
            self.leave_out(exec);
            self.leave_out(section);
        }
        self.leave_out(develop);
        Ok(())
    }
}

fn holds_secret(name: &str, value: &Value) -> bool {
    let mut variables = value.variables.iter();
    credentials::holds_secret(name, &value.resolved())
        || variables.any(|it| credentials::is_secret(&it.name, &it.value))
}
