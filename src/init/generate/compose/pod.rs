//! The keys that have a field of their own in a pod or a container.

use std::net::IpAddr;

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::Reader;
use super::field::{Field, Section};
use super::mounts::SIZE;
use super::process::DURATION;
use crate::error::Result;
use crate::init::generate::names::is_label;
use crate::init::generate::service::{Restart, Service};
use crate::init::generate::units;

impl Reader<'_> {
    pub(super) fn pod(&mut self, section: &mut Section, service: &mut Service) -> Result<()> {
        let mut deploy = section.take("deploy").section()?;
        service.replicas = deploy
            .take("replicas")
            .count()?
            .or(section.take("scale").count()?);
        let policy = deploy
            .take("restart_policy")
            .section()?
            .take("condition")
            .text()?;
        let policy = policy.or(section.take("restart").text()?);
        service.restart = match policy.as_deref() {
            None | Some("no" | "none" | "false") => Restart::Never,
            Some(policy) if policy.starts_with("on-failure") => Restart::OnFailure,
            Some(_) => Restart::Always,
        };
        if deploy
            .get("mode")
            .map(Field::text)
            .transpose()?
            .flatten()
            .as_deref()
            == Some("replicated")
        {
            deploy.skip(&["mode"]);
        }
        let pull_policy = match section.take("pull_policy").text()?.as_deref() {
            _ if service.build.is_some() => None,
            Some("never") => Some("Never"),
            Some("missing" | "if_not_present") => Some("IfNotPresent"),
            Some("build") | None => None,
            Some(_) => Some("Always"),
        };
        service.container = json!({
            "imagePullPolicy": pull_policy,
            "workingDir": section.take("working_dir").text()?,
            "stdin": section.take("stdin_open").is_true()?.then_some(true),
            "tty": section.take("tty").is_true()?.then_some(true),
            "resources": self.resources(section, &deploy.take("resources"))?,
            "securityContext": self.security(section)?,
        });
        self.leave_out(deploy);

        let hostname = section.take("hostname").text()?;
        service.aliases.extend(hostname.clone());
        let grace = section
            .take("stop_grace_period")
            .parsed(DURATION, units::duration)?;
        let groups = section.take("group_add");
        let groups = Vec::from_iter(groups.texts()?.iter().filter_map(|it| self.id(it, &groups)));
        service.pod = json!({
            "hostname": hostname.filter(|it| is_label(it)).map(|it| it.to_lowercase()),
            "hostAliases": self.host_aliases(&section.take("extra_hosts"))?,
            "terminationGracePeriodSeconds": grace.map(units::whole_seconds),
            "securityContext": {"supplementalGroups": groups},
        });
        Ok(())
    }

    fn resources(&mut self, section: &mut Section, field: &Field) -> Result<Json> {
        let mut resources = field.section()?;
        let mut limits = resources.take("limits").section()?;
        let mut reserved = resources.take("reservations").section()?;
        let either = |new: Field, old: Field| if new.is_set() { new } else { old };
        let cpu = |field: Field| field.parsed("a number of processors", units::processors);
        let memory = |field: Field| field.parsed(SIZE, units::size);
        let amounts = [
            (
                "cpu",
                cpu(either(limits.take("cpus"), section.take("cpus")))?,
                cpu(reserved.take("cpus"))?,
            ),
            (
                "memory",
                memory(either(limits.take("memory"), section.take("mem_limit")))?,
                memory(either(
                    reserved.take("memory"),
                    section.take("mem_reservation"),
                ))?,
            ),
        ];
        let mut written = json!({"requests": {}, "limits": {}});
        for (name, limit, request) in amounts {
            let limit = limit.filter(|limit| limit != "0");
            // With no request Kubernetes would reserve the whole limit, which a small node may not have.
            written["requests"][name] = json!(request.or(limit.as_ref().map(|_| "0".to_owned())));
            written["limits"][name] = json!(limit);
        }
        for rest in [resources, limits, reserved] {
            self.leave_out(rest);
        }
        Ok(written)
    }

    fn security(&mut self, section: &mut Section) -> Result<Json> {
        let field = section.take("user");
        let text = field.text()?.unwrap_or_default();
        let (user, group) = text.split_once(':').unwrap_or((&text, ""));
        let mut capabilities = |key| -> Result<Vec<String>> {
            let names = section.take(key).texts()?.into_iter();
            Ok(names
                .map(|it| it.to_uppercase().replace("CAP_", ""))
                .collect())
        };
        let (add, drop) = (capabilities("cap_add")?, capabilities("cap_drop")?);
        Ok(json!({
            "runAsUser": self.id(user, &field),
            "runAsGroup": self.id(group, &field),
            "privileged": section.take("privileged").is_true()?.then_some(true),
            "readOnlyRootFilesystem": section.take("read_only").is_true()?.then_some(true),
            "capabilities": {"add": add, "drop": drop},
        }))
    }

    /// A user or group. Kubernetes knows them only by number.
    fn id(&mut self, text: &str, field: &Field) -> Option<i32> {
        let id = if text == "root" {
            Some(0)
        } else {
            text.parse().ok()
        };
        let id = id.filter(|id| *id >= 0);
        if id.is_none() && !text.is_empty() {
            let message = format!("a name in `{}` is not carried over", field.path);
            self.warn(
                field,
                &message,
                "put its number in the `securityContext`, or USER in the Dockerfile",
            );
        }
        id
    }

    fn host_aliases(&mut self, field: &Field) -> Result<Json> {
        let mut pairs = Vec::new();
        for item in field.items() {
            if item.is_single() {
                let text = item.required()?;
                let pair = text
                    .split_once(['=', ':'])
                    .ok_or_else(|| item.needs("HOST=ADDRESS"))?;
                pairs.push((pair.0.to_owned(), pair.1.to_owned()));
                continue;
            }
            for (host, addresses) in item.section()?.rest() {
                pairs.extend(addresses.texts()?.into_iter().map(|it| (host.clone(), it)));
            }
        }
        let mut by_address = IndexMap::<IpAddr, Vec<String>>::new();
        for (host, address) in pairs {
            let host = host.to_lowercase();
            let is_valid = host
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
            match address.trim_matches(['[', ']', ' ']).parse() {
                Ok(address) if is_valid => by_address.entry(address).or_default().push(host),
                _ => {
                    let message = format!("`{host}` of `extra_hosts` is not carried over");
                    self.warn(field, &message, "the pod's `hostAliases` takes a DNS name and an address that pods can reach");
                }
            }
        }
        let entries = by_address
            .iter()
            .map(|(ip, hosts)| json!({"ip": ip, "hostnames": hosts}));
        Ok(entries.collect())
    }
}
