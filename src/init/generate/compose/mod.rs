//! Reads Compose files into services, as the Compose specification describes them.

mod build;
mod field;
mod files;
mod left_out;
mod mounts;
mod pod;
mod ports;
mod process;
mod variables;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use files::compose_files;

use self::field::{Field, Section};
use self::variables::Variables;
use super::notes::{Notes, list};
use super::service::{Dependency, Restart, Service};
use super::value::{Origin, Variable};
use super::{Output, names};
use crate::error::{Error, Result};
use crate::image::Reference;
use crate::location::{Location, absolute};

const CONDITIONS: &str = "service_started, service_healthy or service_completed_successfully";
/// A service whose name begins or ends with one of these probably runs once.
const ONE_SHOT: &str =
    "init setup seed bootstrap migrate migration migrations migrator createbuckets";

/// What reading one service needs of the project.
struct Reader<'a> {
    /// The name of the service that is being read.
    service: String,
    root: &'a Path,
    volumes: Section,
    secrets: Section,
    configs: Section,
    notes: &'a mut Notes,
    /// The services whose end another one waits for.
    jobs: HashSet<String>,
}

pub(super) fn read(files: &[PathBuf], output: &mut Output) -> Result<Vec<Service>> {
    let files = Vec::from_iter(files.iter().map(absolute));
    let first = files
        .first()
        .ok_or_else(|| Error::new("there is no Compose file"))?;
    let folder = files::folder_of(first);
    let mut variables = files::with_dotenv(Variables::default(), &folder)?;
    let name = files::load(&files, &folder, &variables)?
        .section()?
        .take("name")
        .text()?;
    if let Some(name) = name {
        output.project = names::label(&name);
    }
    variables.add([Variable {
        name: "COMPOSE_PROJECT_NAME".to_owned(),
        value: output.project.clone(),
        origin: Origin::Other("the project's name".to_owned()),
    }]);
    let root = files::load(&files, &folder, &variables)?;
    let mut seen = HashSet::from_iter(files.iter().cloned());
    let mut top = files::with_includes(root, &mut seen, &mut output.notes)?.section()?;
    let declared = top.take("services").section()?;
    let enabled = enabled(declared, &variables, &mut output.notes)?;
    if enabled.is_empty() {
        let error = Error::new("there is no service to run").at(&Location::of_file(first));
        return Err(
            error.hint("put services under `services`, or choose a profile with COMPOSE_PROFILES")
        );
    }
    let mut reader = Reader {
        service: String::new(),
        root: output.context.root,
        volumes: top.take("volumes").section()?,
        secrets: top.take("secrets").section()?,
        configs: top.take("configs").section()?,
        notes: &mut output.notes,
        jobs: HashSet::new(),
    };
    top.skip(&["name", "version", "include"]);
    reader.networks(&top.take("networks"))?;
    reader.leave_out(top);
    let services = reader.services(enabled)?;
    announce(&variables, &mut output.notes);
    match services.is_empty() {
        true => Err(
            Error::new("no service has an image, or a build on this machine")
                .at(&Location::of_file(first)),
        ),
        false => Ok(services),
    }
}

/// The services with no profile, or with one that is switched on.
fn enabled(
    declared: Section,
    variables: &Variables,
    notes: &mut Notes,
) -> Result<Vec<(String, Field)>> {
    let chosen = variables
        .get("COMPOSE_PROFILES")
        .map(|it| it.value)
        .unwrap_or_default();
    let chosen = Vec::from_iter(chosen.split(',').map(str::trim));
    let mut enabled = Vec::new();
    for (name, field) in declared.rest() {
        let field = files::with_extended(&field)?;
        let profiles = field.section()?.take("profiles").texts()?;
        let is_chosen = |profile: &String| chosen.contains(&&**profile) || chosen.contains(&"*");
        match profiles.first() {
            Some(profile) if !profiles.iter().any(is_chosen) => {
                let message = format!("left out, since the profile `{profile}` is off");
                let hint = format!("to include it, run init with COMPOSE_PROFILES={profile}");
                notes.warn(&name, &field.at(), &message, &hint);
            }
            _ => enabled.push((name, field)),
        }
    }
    Ok(enabled)
}

/// Names the variables whose values are now in the generated files.
fn announce(variables: &Variables, notes: &mut Notes) {
    let filled_in = variables.filled_in.borrow();
    let names = |wanted: bool| {
        list(
            filled_in
                .iter()
                .filter(|(_, is_set)| **is_set == wanted)
                .map(|(name, _)| name),
        )
    };
    let (set, unset) = (names(true), names(false));
    if !set.is_empty() {
        notes.notice(format!(
            "written out with their present values, since no Secret can fill in an image, port, path or build: {set}"
        ));
    }
    if !unset.is_empty() {
        let message = format!("these variables are not set, and were read as empty: {unset}");
        notes.warn(
            "",
            &Location::default(),
            &message,
            "set them in .env, and run init again",
        );
    }
}

impl Reader<'_> {
    fn services(&mut self, enabled: Vec<(String, Field)>) -> Result<Vec<Service>> {
        let names = Vec::from_iter(enabled.iter().map(|(name, _)| name.clone()));
        let (mut services, mut aliases) = (Vec::new(), Vec::new());
        for (name, field) in enabled {
            self.service.clone_from(&name);
            let mut section = field.section()?;
            let mut service = Service {
                name,
                at: field.at(),
                ..Service::default()
            };
            if !self.image(&mut section, &mut service)? {
                continue;
            }
            self.dependencies(&section.take("depends_on"), &names, &mut service)?;
            for item in section.take("links").items() {
                let link = item.required()?;
                let (name, alias) = link.split_once(':').unwrap_or((&link, &link));
                service.depends_on.push(dependency(name, &item, &names)?);
                aliases.push((name.to_owned(), alias.to_owned()));
            }
            self.host_names(&mut section, &mut service)?;
            self.process(&mut section, &mut service)?;
            self.ports(&mut section, &mut service)?;
            self.mounts(&mut section, &mut service)?;
            self.pod(&mut section, &mut service)?;
            self.watches(&section.take("develop"), &mut service)?;
            section.skip(&["extends", "profiles"]);
            self.leave_out(section);
            services.push(service);
        }
        for service in &mut services {
            let own = aliases.iter().filter(|(name, _)| *name == service.name);
            service.aliases.extend(own.map(|(_, alias)| alias.clone()));
            service.is_job = self.jobs.contains(&service.name) || seems_to_end(service);
            if service.is_job {
                self.notes.notice(format!(
                    "{} is a Job: `dev` runs it again when it changes, and so does `run --force`",
                    service.name
                ));
            }
        }
        Ok(services)
    }

    /// False if the service has to be left out.
    fn image(&mut self, section: &mut Section, service: &mut Service) -> Result<bool> {
        let (image, build) = (section.take("image"), section.take("build"));
        let is_valid = |text: &str| Reference::parse(text).is_ok().then(|| text.to_owned());
        service.image =
            image.parsed("an image's name, with each of its variables set", is_valid)?;
        self.build(&build, service)?;
        if service.image.is_some() || service.build.is_some() {
            return Ok(true);
        }
        if !build.is_set() && !section.take("provider").is_set() {
            let message = format!(
                "the service `{}` has no `image` and no `build`",
                service.name
            );
            return Err(Error::new(message).at(&service.at));
        }
        let message = "left out, since it has no image";
        (self.notes).warn(
            &service.name,
            &service.at,
            message,
            "give it an `image`, or a `build` on this machine",
        );
        Ok(false)
    }

    fn dependencies(
        &mut self,
        field: &Field,
        names: &[String],
        service: &mut Service,
    ) -> Result<()> {
        for (name, field) in field.named()?.rest() {
            let mut section = field.section()?;
            if section.take("required").flag()? == Some(false) && !names.contains(&name) {
                continue;
            }
            let condition = section.take("condition");
            let (needs_health, needs_end) = match condition.text()?.as_deref() {
                None | Some("service_started") => (false, false),
                Some("service_healthy") => (true, false),
                Some("service_completed_successfully") => (false, true),
                _ => return Err(condition.needs(CONDITIONS)),
            };
            service.depends_on.push(Dependency {
                needs_health,
                ..dependency(&name, &field, names)?
            });
            self.jobs.extend(needs_end.then_some(name));
            self.leave_out(section);
        }
        Ok(())
    }

    fn host_names(&mut self, section: &mut Section, service: &mut Service) -> Result<()> {
        service
            .aliases
            .extend(section.take("container_name").text()?);
        for (_, network) in section.take("networks").named()?.rest() {
            let mut section = network.section()?;
            service.aliases.extend(section.take("aliases").texts()?);
            self.leave_out(section);
        }
        Ok(())
    }

    fn networks(&mut self, field: &Field) -> Result<()> {
        let mut is_plain = true;
        let networks = field.section()?;
        let count = networks.keys().count();
        for (_, network) in networks.rest() {
            let mut section = network.section()?;
            section.skip(&["name", "driver"]);
            is_plain &= section.rest().all(|(_, setting)| setting.is_blank());
        }
        if count > 1 || !is_plain {
            let hint =
                "every service reaches every other by name; a NetworkPolicy keeps them apart";
            self.warn(field, "`networks` are not carried over", hint);
        }
        Ok(())
    }

    fn warn(&mut self, field: &Field, message: &str, hint: &str) {
        self.notes.warn(&self.service, &field.at(), message, hint);
    }

    /// Names each key of the section that nothing has read.
    fn leave_out(&mut self, section: Section) {
        for (key, field) in section.rest() {
            if !key.starts_with("x-") && !field.is_blank() {
                let message = format!("`{}` is not carried over", field.path);
                self.warn(&field, &message, &left_out::advice(&field.path));
            }
        }
    }
}

/// As a Deployment it would be started again and again, and its rollout would fail.
fn seems_to_end(service: &Service) -> bool {
    let label = names::label(&service.name);
    let ends = [label.split('-').next(), label.rsplit('-').next()];
    let is_named_so = ONE_SHOT.split(' ').any(|word| ends.contains(&Some(word)));
    let serves = !service.ports.is_empty() || !service.probe().is_empty();
    is_named_so && !serves && service.restart != Restart::Always
}

fn dependency(name: &str, field: &Field, names: &[String]) -> Result<Dependency> {
    if !names.iter().any(|known| known == name) {
        let error =
            Error::new(format!("there is no service `{name}` to depend on")).at(&field.at());
        let hint = "if it belongs to a profile, run init with that in COMPOSE_PROFILES";
        return Err(error.suggest(name, names).hint(hint));
    }
    Ok(Dependency {
        name: name.to_owned(),
        needs_health: false,
        at: field.at(),
    })
}
