//! Services: the rows by which people look at a project, and steer it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{LogSource, Origin, Task};
use crate::error::{Error, Result};
use crate::manifest::ObjectId;

const PROJECT: &str = "project";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ServiceKind {
    /// An object that makes pods, with the images that it runs and the objects that it uses.
    Workload,
    /// An image that no workload runs.
    Artifact,
    /// A Helm release that has no workload.
    Release,
    /// The config, and every object that no other service has.
    #[default]
    Project,
}

/// What a service consists of. Services may share artifacts, a release and objects.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Parts {
    pub kind: ServiceKind,
    /// Empty for the project, which spans every context.
    pub context: String,
    pub workload: Option<ObjectId>,
    pub release: Option<ObjectId>,
    pub artifacts: Vec<String>,
    /// Apart from the workload and the release.
    pub objects: Vec<ObjectId>,
}

impl Parts {
    pub fn of_artifact(context: &str, name: &str) -> Self {
        Self {
            kind: ServiceKind::Artifact,
            context: context.into(),
            artifacts: vec![name.into()],
            ..Self::default()
        }
    }

    /// The workload, the release and the other objects.
    pub fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        let main = self.workload.iter().chain(&self.release);
        main.chain(&self.objects)
    }

    /// From the shortest name to one that no other service can have.
    fn names(&self) -> [String; 4] {
        let (short, long, namespace) = match (self.ids().next(), self.artifacts.first()) {
            _ if self.kind == ServiceKind::Project => return [PROJECT; 4].map(Into::into),
            (Some(id), _) => (&*id.name, with_kind(id), &*id.namespace),
            (None, artifact) => {
                let artifact = artifact.map_or("", String::as_str);
                (last_segment(artifact), format!("image/{artifact}"), "")
            }
        };
        let placed = match namespace {
            "" => long.clone(),
            namespace => format!("{long}.{namespace}"),
        };
        let unique = format!("{placed}@{}", self.context);
        [short.into(), long, placed, unique]
    }

    fn has_alias(&self, name: &str) -> bool {
        let mut main = self.workload.iter().chain(&self.release);
        main.any(|id| id.name == name || with_kind(id).eq_ignore_ascii_case(name))
            || (self.artifacts.iter()).any(|it| it == name || last_segment(it) == name)
    }
}

fn with_kind(id: &ObjectId) -> String {
    format!("{}/{}", id.kind.to_lowercase(), id.name)
}

fn last_segment(image: &str) -> &str {
    image.rsplit('/').next().unwrap_or(image)
}

#[derive(Debug, Clone)]
pub struct Service {
    pub name: String,
    pub parts: Arc<Parts>,
}

/// In declared order, with the project last.
#[derive(Debug, Clone)]
pub struct Services {
    by_context: BTreeMap<String, Vec<Arc<Parts>>>,
    all: Arc<[Service]>,
}

impl Default for Services {
    fn default() -> Self {
        Self {
            by_context: BTreeMap::new(),
            all: named(vec![Arc::default()]),
        }
    }
}

impl Services {
    pub(super) fn replace(&mut self, context: &str, parts: &[Arc<Parts>]) {
        self.by_context.insert(context.into(), parts.into());
        let (projects, mut rows): (Vec<_>, Vec<_>) = (self.by_context.values().flatten().cloned())
            .partition(|parts| parts.kind == ServiceKind::Project);
        rows.push(match &projects[..] {
            [only] => only.clone(),
            _ => Arc::new(Parts {
                objects: projects.iter().flat_map(|it| it.objects.clone()).collect(),
                ..Parts::default()
            }),
        });
        self.all = named(rows);
    }

    pub fn all(&self) -> &[Service] {
        &self.all
    }

    /// The service of this name, or else those that have such a workload, release or artifact.
    pub(super) fn find(&self, name: &str) -> Vec<&Service> {
        match self.all.iter().find(|service| service.name == name) {
            Some(service) => vec![service],
            None => Vec::from_iter(self.all.iter().filter(|it| it.parts.has_alias(name))),
        }
    }

    /// With no names, all of them.
    pub(super) fn select(&self, names: &[impl AsRef<str>]) -> Result<Selection> {
        if names.is_empty() {
            return Ok(Selection {
                services: self.all.clone(),
                is_all: true,
            });
        }
        let mut services = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            let found = self.find(name);
            if found.is_empty() {
                return Err(Error::new(format!("there is no service `{name}`"))
                    .suggest(name, self.all.iter().map(|it| &it.name))
                    .hint("`devloop status` lists the services"));
            }
            services.extend(found.into_iter().cloned());
        }
        Ok(Selection::of(services))
    }

    /// Finds the services that a task or an object belongs to.
    pub fn index(&self) -> Index<'_> {
        let mut index = Index {
            artifacts: HashMap::new(),
            objects: HashMap::new(),
            project: [self.all.len() - 1],
        };
        for (place, service) in self.all[..index.project[0]].iter().enumerate() {
            for artifact in &service.parts.artifacts {
                index.artifacts.entry(artifact).or_default().push(place);
            }
            for id in service.parts.ids() {
                index.objects.entry(id).or_default().push(place);
            }
        }
        index
    }
}

/// Gives each the shortest name that is its alone. Where kinds of service clash, the project and
/// then a workload keeps the name.
fn named(rows: Vec<Arc<Parts>>) -> Arc<[Service]> {
    let rank = |parts: &Parts| match parts.kind {
        ServiceKind::Project => 0,
        ServiceKind::Workload => 1,
        ServiceKind::Release | ServiceKind::Artifact => 2,
    };
    let names: Vec<_> = rows.iter().map(|parts| parts.names()).collect();
    let mut claims = HashMap::<&str, Vec<usize>>::new();
    for (row, names) in names.iter().enumerate() {
        for name in names {
            claims.entry(name).or_default().push(row);
        }
    }
    let service = |(row, parts): (usize, &Arc<Parts>)| {
        let yields = |other: &usize| *other == row || rank(&rows[*other]) > rank(parts);
        let mut own = names[row].iter();
        let free = own.find(|name| claims[name.as_str()].iter().all(yields));
        Service {
            name: free.unwrap_or(&names[row][3]).clone(),
            parts: parts.clone(),
        }
    };
    rows.iter().enumerate().map(service).collect()
}

/// Its answers are places in [`Services::all`]. What no other service has is the project's.
pub struct Index<'a> {
    artifacts: HashMap<&'a str, Vec<usize>>,
    objects: HashMap<&'a ObjectId, Vec<usize>>,
    project: [usize; 1],
}

impl Index<'_> {
    pub fn of_object(&self, id: &ObjectId) -> &[usize] {
        self.objects
            .get(id)
            .map_or(&self.project[..], Vec::as_slice)
    }

    pub fn of_task(&self, task: &Task) -> &[usize] {
        let of_artifact = task.artifact().and_then(|name| self.artifacts.get(name));
        match task.object() {
            Some(id) => self.of_object(id),
            None => of_artifact.map_or(&self.project[..], Vec::as_slice),
        }
    }
}

/// The services that a command names.
#[derive(Debug, Clone)]
pub struct Selection {
    pub services: Arc<[Service]>,
    /// None was named, so whatever has no row yet is meant too.
    pub is_all: bool,
}

impl Selection {
    pub fn of(services: impl IntoIterator<Item = Service>) -> Self {
        Self {
            services: services.into_iter().collect(),
            is_all: false,
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Parts> {
        self.services.iter().map(|service| &*service.parts)
    }

    pub fn has_project(&self) -> bool {
        self.parts().any(|it| it.kind == ServiceKind::Project)
    }

    pub fn has_artifact(&self, name: &str) -> bool {
        self.is_all || (self.parts().flat_map(|it| &it.artifacts)).any(|own| own == name)
    }

    pub fn has_object(&self, id: &ObjectId) -> bool {
        self.is_all || self.parts().flat_map(Parts::ids).any(|own| own == id)
    }

    pub fn has_task(&self, task: &Task) -> bool {
        match (task.artifact(), task.object()) {
            (Some(name), _) => self.has_artifact(name),
            (_, Some(id)) => self.has_object(id),
            _ => self.has_project(),
        }
    }

    pub fn has_origin(&self, origin: &Origin) -> bool {
        match origin {
            Origin::Workload(id) => self.has_object(id),
            Origin::Task(task) => self.has_task(task),
            Origin::Hooks => self.has_project(),
        }
    }

    pub fn has_log(&self, source: &LogSource) -> bool {
        self.has_origin(&Origin::of(source))
    }

    /// The part that goes to one context.
    pub fn in_context(&self, context: &str) -> Self {
        let is_there = |it: &&Service| [context, ""].contains(&it.parts.context.as_str());
        Self {
            services: self.services.iter().filter(is_there).cloned().collect(),
            is_all: self.is_all,
        }
    }
}
