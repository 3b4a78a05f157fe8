//! What a service takes from its Dockerfile: ports, a health check and volumes.

use std::collections::BTreeSet;
use std::path::Path;

use super::service::{Mount, MountSource, Port, Service};
use super::{Output, units};
use crate::build::dockerfile::{Dockerfile, Variables};
use crate::config::model::Artifact;
use crate::error::{Error, Result};
use crate::image::Reference;
use crate::init::dockerfile_of;
use crate::location::{Location, absolute};

/// Web servers whose own image says `EXPOSE`, so that Dockerfiles which start from them rarely do.
const BASE_PORTS: [(&str, &str); 5] = [
    ("nginx", "80"),
    ("httpd", "80"),
    ("caddy", "80"),
    ("nginx-unprivileged", "8080"),
    ("tomcat", "8080"),
];

/// A `VOLUME` below these is scratch space.
const TEMPORARY: [&str; 5] = ["/tmp", "/run", "/var/tmp", "/var/run", "/var/cache"];

/// With no Compose file, every exposed port is forwarded and every volume is kept.
pub fn services(artifacts: &[Artifact], output: &mut Output) -> Result<Vec<Service>> {
    let mut services = Vec::new();
    let mut local_ports = BTreeSet::new();
    for artifact in artifacts {
        let name = artifact.image.rsplit('/').next().unwrap_or_default();
        let mut service = Service {
            name: super::names::label(name),
            build: Some(artifact.clone()),
            ..Service::default()
        };
        complete(&mut service, output)?;
        for port in service.ports.iter_mut().filter(|it| it.protocol == "TCP") {
            // Only root may listen below 1024.
            let wanted = port.number + if port.number < 1024 { 8000 } else { 0 };
            port.local = (wanted..=u16::MAX).find(|free| local_ports.insert(*free));
        }
        if service.ports.is_empty() {
            let message = "no port is forwarded, since there is no EXPOSE";
            let hint = "if it listens on one, add it to its Service and under `portForward`";
            output.notes.warn(&service.name, &service.at, message, hint);
        }
        keep_volumes(&mut service);
        services.push(service);
    }
    Ok(services)
}

/// Reads the service's Dockerfile, if it has one. What the service sets itself stays.
pub fn complete(service: &mut Service, output: &mut Output) -> Result<()> {
    let Some(build) = &service.build else {
        return Ok(());
    };
    let Some(path) = dockerfile_of(build).map(absolute) else {
        return Ok(());
    };
    let docker = build.docker.clone().unwrap_or_default();
    let text = match &service.inline_dockerfile {
        Some(text) => text.resolved(),
        None => crate::text::read_dockerfile(&path).map_err(|error| error.at(&service.at))?,
    };
    if !service.at.is_known() {
        service.at = Location::of_file(&path);
    }
    let given = docker.build_args.iter();
    let given = given.filter_map(|(name, value)| Some((name.clone(), value.clone()?.value)));
    let runtime =
        Dockerfile::parse(&text).runtime(&Variables::from_iter(given), docker.target.as_deref());
    service.runtime = runtime.ok_or_else(|| {
        let file = output.relative(&path);
        let message = match &docker.target {
            Some(target) => format!("{file} has no stage `{target}`"),
            None => format!("{file} has no FROM"),
        };
        Error::new(message).at(&service.at)
    })?;
    add_ports(service, output);
    add_health(service);
    Ok(())
}

fn add_ports(service: &mut Service, output: &mut Output) {
    let runtime = &mut service.runtime;
    if let (true, Ok(base)) = (runtime.exposed.is_empty(), Reference::parse(&runtime.base)) {
        let name = base.name.rsplit('/').next().unwrap_or_default();
        let known = BASE_PORTS.iter().find(|(server, _)| *server == name);
        let is_apache = base.tag.is_some_and(|tag| tag.contains("apache"));
        let port = known.map(|(_, port)| *port).or(is_apache.then_some("80"));
        // A Compose file that names ports knows better.
        let port = port.filter(|_| service.ports.is_empty());
        runtime.exposed.extend(port.map(str::to_owned));
    }
    for word in &runtime.exposed {
        match exposed(word) {
            Some(ports) => service.ports.extend(ports),
            None => {
                let message = "a port of EXPOSE is not a number";
                let hint = "add the port to its Service";
                output.notes.warn(&service.name, &service.at, message, hint);
            }
        }
    }
    let mut seen = BTreeSet::new();
    (service.ports)
        .retain(|port| seen.insert((port.number, port.protocol)) || port.local.is_some());
}

/// The ports of `8000-8002/udp`.
pub fn exposed(word: &str) -> Option<Vec<Port>> {
    let (ports, protocol) = units::with_protocol(word)?;
    // Docker ignores a host's port here.
    let numbers = units::port_range(ports.rsplit(':').next()?)?;
    let port = |number| Port {
        number,
        protocol,
        local: None,
        address: None,
    };
    Some(numbers.map(port).collect())
}

fn add_health(service: &mut Service) {
    let Some(check) = &service.runtime.healthcheck else {
        return;
    };
    let flag = |wanted: &str| {
        let found = check.flags.iter().rfind(|(name, _)| name == wanted);
        found.map(|(_, value)| value.as_str())
    };
    let health = &mut service.health;
    let words = check.command.iter().map(|word| word.as_str().into());
    health.command.get_or_insert_with(|| words.collect());
    health.interval = health
        .interval
        .or(flag("interval").and_then(units::duration));
    health.timeout = health.timeout.or(flag("timeout").and_then(units::duration));
    health.retries = health
        .retries
        .or(flag("retries").and_then(|it| it.parse().ok()));
}

/// A claim starts empty, so none goes where it would hide what the Dockerfile copies.
fn keep_volumes(service: &mut Service) {
    let targets = service
        .runtime
        .volumes
        .iter()
        .map(|it| it.trim_end_matches('/'));
    for target in BTreeSet::from_iter(targets) {
        let is_temporary = TEMPORARY.iter().any(|it| Path::new(target).starts_with(it));
        if target.starts_with('/') && !is_temporary && !service.runtime.fills(target) {
            service.mounts.push(Mount {
                target: target.to_owned(),
                source: MountSource::Volume {
                    name: format!("{}{target}", service.name),
                    sub_path: None,
                },
                read_only: false,
                at: service.at.clone(),
            });
        }
    }
}
