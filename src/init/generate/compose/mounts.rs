//! `volumes`, `tmpfs`, `shm_size`, `secrets` and `configs`.

use std::path::Path;

use indexmap::IndexMap;

use super::Reader;
use super::field::{Field, Section};
use crate::error::{Error, Result};
use crate::init::generate::service::{Content, Mount, MountSource, Service};
use crate::init::generate::units;
use crate::location::shown;

pub const SIZE: &str = "a size, such as 512m";

impl Reader<'_> {
    pub(super) fn mounts(&mut self, section: &mut Section, service: &mut Service) -> Result<()> {
        let mut mounts = Vec::new();
        for item in section.take("volumes").items() {
            mounts.extend(match item.is_single() {
                true => Some(self.short_volume(&item)?),
                false => self.long_volume(&item)?,
            });
        }
        for item in section.take("tmpfs").items() {
            let text = item.required()?;
            let (target, options) = text.split_once(':').unwrap_or((&text, ""));
            let size = options.split(',').find_map(|it| it.strip_prefix("size="));
            mounts.push(mount(
                &item,
                target,
                MountSource::Memory(size.and_then(units::size)),
                false,
            )?);
        }
        let shared_memory = section.take("shm_size");
        if let Some(size) = shared_memory.parsed(SIZE, units::size)? {
            mounts.push(mount(
                &shared_memory,
                "/dev/shm",
                MountSource::Memory(Some(size)),
                false,
            )?);
        }
        for (key, is_secret) in [("secrets", true), ("configs", false)] {
            for item in section.take(key).items() {
                mounts.extend(self.file_mount(&item, is_secret)?);
            }
        }
        let by_target = mounts
            .into_iter()
            .map(|mount| (mount.target.clone(), mount));
        service.mounts = by_target
            .collect::<IndexMap<_, _>>()
            .into_values()
            .collect();
        Ok(())
    }

    /// `[source:]target[:options]`.
    fn short_volume(&mut self, item: &Field) -> Result<Mount> {
        let text = item.required()?;
        let skipped = if has_drive(&text) && text.matches(':').count() > 1 {
            2
        } else {
            0
        };
        let Some(colon) = text[skipped..].find(':') else {
            return mount(item, &text, MountSource::Anonymous, false);
        };
        let (source, rest) = (&text[..skipped + colon], &text[skipped + colon + 1..]);
        let (target, options) = rest.split_once(':').unwrap_or((rest, ""));
        let source = if source.is_empty() {
            MountSource::Host(target.to_owned())
        } else if source.starts_with(['.', '~']) || source.contains(['/', '\\']) {
            self.bind(item, source)
        } else {
            self.volume(source.to_owned(), None)?
        };
        mount(
            item,
            target,
            source,
            options.split(',').any(|it| it == "ro"),
        )
    }

    fn long_volume(&mut self, item: &Field) -> Result<Option<Mount>> {
        let mut section = item.section()?;
        let target = section
            .take("target")
            .text()?
            .ok_or_else(|| item.needs("a `target`"))?;
        let (mut volume, mut memory) = (
            section.take("volume").section()?,
            section.take("tmpfs").section()?,
        );
        let kind = section.take("type").text()?;
        let source = match (kind.as_deref(), section.take("source").text()?) {
            (Some("bind"), Some(path)) => self.bind(item, &path),
            (Some("volume") | None, Some(name)) => {
                self.volume(name, volume.take("subpath").text()?)?
            }
            (Some("volume") | None, None) => MountSource::Anonymous,
            (Some("tmpfs"), _) => {
                MountSource::Memory(memory.take("size").parsed(SIZE, units::size)?)
            }
            _ => {
                let message = format!("the mount at {target} is not carried over");
                self.warn(item, &message, "add a volume to the pod");
                return Ok(None);
            }
        };
        let read_only = section.take("read_only").is_true()?;
        section.skip(&["bind", "consistency"]);
        volume.skip(&["nocopy"]);
        for rest in [section, volume, memory] {
            self.leave_out(rest);
        }
        mount(item, &target, source, read_only).map(Some)
    }

    fn bind(&self, item: &Field, written: &str) -> MountSource {
        let path = item.resolve(written);
        let is_relative = !written.starts_with(['/', '\\', '~']) && !has_drive(written);
        let is_foreign = has_drive(written) && !Path::new(written).is_absolute();
        match is_relative || (path.starts_with(self.root) && !is_foreign) {
            true => MountSource::Bind(path),
            false => MountSource::Host(written.to_owned()),
        }
    }

    fn volume(&mut self, name: String, sub_path: Option<String>) -> Result<MountSource> {
        let mut section = self
            .volumes
            .get(&name)
            .cloned()
            .unwrap_or_default()
            .section()?;
        section.skip(&["name", "labels"]);
        let driver = section.get("driver").cloned().unwrap_or_default();
        if driver.text()?.as_deref() == Some("local") {
            section.skip(&["driver"]);
        }
        self.leave_out(section);
        Ok(MountSource::Volume { name, sub_path })
    }

    fn file_mount(&mut self, item: &Field, is_secret: bool) -> Result<Option<Mount>> {
        let mut section = item.long_form("source")?;
        let name = section
            .take("source")
            .text()?
            .ok_or_else(|| item.needs("a `source`"))?;
        let target = section.take("target").text()?.unwrap_or(name.clone());
        self.leave_out(section);
        let target = match target.starts_with('/') {
            true => target,
            false if is_secret => format!("/run/secrets/{target}"),
            false => format!("/{target}"),
        };
        let mut declared = self.declared(&name, item, is_secret)?.section()?;
        let (file, variable) = (declared.take("file"), declared.take("environment"));
        let content = if let Some(path) = file.file()? {
            if !path.is_file() && (is_secret || !path.is_dir()) {
                let error = Error::new(format!("there is no file {}", shown(&path).display()));
                return Err(error.at(&file.at()).hint("create it, and run init again"));
            }
            Content::Path(path)
        } else if let Some(variable_name) = variable.text()? {
            let found = variable.layers[0].source.variables.get(&variable_name);
            let unset = || {
                Error::new(format!("the variable {variable_name} needs a value")).at(&variable.at())
            };
            Content::Text(
                found
                    .ok_or_else(|| unset().hint("set it in .env or in the environment"))?
                    .into(),
            )
        } else if let Some(text) = declared.take("content").value()? {
            Content::Text(text)
        } else {
            let message = format!("`{name}` is external, so {target} is not mounted");
            self.warn(
                item,
                &message,
                "create a Secret or ConfigMap, and mount it there",
            );
            return Ok(None);
        };
        declared.skip(&["name", "labels"]);
        self.leave_out(declared);
        let source = MountSource::File {
            name,
            content,
            is_secret,
        };
        mount(item, &target, source, false).map(Some)
    }

    /// The top-level secret or config that `item` names.
    pub(super) fn declared(&self, name: &str, item: &Field, is_secret: bool) -> Result<Field> {
        let (all, key) = match is_secret {
            true => (&self.secrets, "secrets"),
            false => (&self.configs, "configs"),
        };
        all.get(name).cloned().ok_or_else(|| {
            let error = Error::new(format!("the top-level `{key}` has no `{name}`"));
            error.at(&item.at()).suggest(name, all.keys())
        })
    }
}

/// Such as `C:\data`.
fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', b'\\' | b'/', ..] if letter.is_ascii_alphabetic())
}

fn mount(item: &Field, target: &str, source: MountSource, read_only: bool) -> Result<Mount> {
    let names = target.split('/').filter(|name| !matches!(*name, "" | "."));
    let clean = String::from_iter(names.flat_map(|name| ["/", name]));
    if clean.is_empty() || target.contains(char::is_control) {
        return Err(item.needs("a path in the container, other than /"));
    }
    Ok(Mount {
        target: clean,
        source,
        read_only,
        at: item.at(),
    })
}
