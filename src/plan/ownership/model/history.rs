//! Seeded histories of a team on one cluster. `integration/deploy/histories.rs` plays the same ones
//! against a real API server, so this file uses nothing else of the crate.

use fastrand::Rng;

/// The namespace that the projects declare. The others exist before any history.
pub const SHARED: &str = "shared";
pub const MODULES: [&str; 2] = ["web", "db"];
pub const PROFILE: &str = "extra";
/// Each person's project and namespace. Each has a checkout of their own.
pub const PEOPLE: [(&str, &str); 3] = [("shop", "north"), ("shop", "south"), ("blog", "north")];
const STEPS: usize = 14;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Namespace,
    ConfigMap,
    PersistentVolumeClaim,
    Deployment,
    ClusterRole,
    Release,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

/// All that a command chooses, but for its modules.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deployment {
    pub project: &'static str,
    pub namespace: &'static str,
    pub has_profile: bool,
    /// The value of a variable in a path.
    pub stage: &'static str,
}

#[derive(Debug, Clone)]
pub struct Manifest {
    pub name: Name,
    pub module: &'static str,
    pub place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    File,
    /// Its file is being written, and has nothing in it yet.
    EmptyFile,
    /// In the chart of the project's release, which the first module has.
    Chart,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Run,
    /// `run --force`, after an immutable field of each claim has changed.
    Force,
    /// `dev`, stopped with Ctrl-C once it has deployed.
    Dev,
    Delete,
    DeleteAll,
}

#[derive(Debug, Clone)]
pub struct Command {
    pub verb: Verb,
    pub deployment: Deployment,
    /// That of `-m`.
    pub module: Option<&'static str>,
    /// The checkout as it is now, all modules.
    pub manifests: Vec<Manifest>,
    /// It is killed after this many writes.
    pub killed_after: Option<usize>,
}

#[derive(Debug, Clone)]
pub enum Step {
    Command(Command),
    /// Someone creates the object with kubectl, if there is none. A Deployment of theirs reads the
    /// ConfigMap `settings`, and a ConfigMap named `copy` has the first project's label.
    Create(Name),
    /// Someone annotates the object to be kept, if there is one.
    Annotate(Name),
    /// Someone overwrites the deployment's record with nonsense.
    Damage(Deployment),
}

impl Name {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

impl Deployment {
    pub fn release(&self) -> Name {
        Name::new(Kind::Release, self.namespace, self.project)
    }
}

impl Command {
    pub fn modules(&self) -> impl Iterator<Item = &'static str> {
        (MODULES.into_iter()).filter(|module| self.module.is_none_or(|chosen| chosen == *module))
    }

    /// The module's objects and its release.
    pub fn declared(&self, module: &str) -> Vec<Name> {
        let own =
            (self.manifests.iter()).filter(|it| it.module == module && it.place == Place::File);
        let has_release = module == MODULES[0] && !self.chart().is_empty();
        let release = has_release.then(|| self.deployment.release());
        own.map(|it| it.name.clone()).chain(release).collect()
    }

    /// The objects of the release, if the command deploys that.
    pub fn chart(&self) -> Vec<Name> {
        let is_chosen = self.modules().any(|module| module == MODULES[0]);
        let charted = self
            .manifests
            .iter()
            .filter(|it| is_chosen && it.place == Place::Chart);
        charted.map(|it| it.name.clone()).collect()
    }

    pub fn is_emptied(&self, name: &Name) -> bool {
        (self.manifests.iter()).any(|it| it.name == *name && it.place == Place::EmptyFile)
    }
}

/// One person's files. An object that is not declared has no place.
struct Checkout(Vec<(Name, &'static str, Option<Place>)>);

impl Checkout {
    fn new((project, namespace): (&str, &str), rng: &mut Rng) -> Self {
        let names = [
            Name::new(Kind::ConfigMap, namespace, "settings"),
            Name::new(Kind::ConfigMap, namespace, &format!("{project}-values")),
            Name::new(
                Kind::PersistentVolumeClaim,
                namespace,
                &format!("{project}-data"),
            ),
            Name::new(Kind::Deployment, namespace, &format!("{project}-server")),
            Name::new(Kind::ConfigMap, SHARED, "common"),
            Name::new(Kind::PersistentVolumeClaim, SHARED, "archive"),
            Name::new(Kind::ClusterRole, "", "viewer"),
        ];
        let mut checkout = Self(
            names
                .map(|name| (name, MODULES[0], Some(Place::File)))
                .into(),
        );
        for _ in 0..8 {
            checkout.edit(project, rng);
        }
        checkout
    }

    fn edit(&mut self, project: &str, rng: &mut Rng) {
        let index = rng.usize(..self.0.len());
        let (name, module, place) = &mut self.0[index];
        match rng.u8(..6) {
            0 => *module = MODULES[rng.usize(..MODULES.len())],
            1 | 2 if name.name.starts_with(project) => *place = Some(Place::Chart),
            3 if *place == Some(Place::File) => *place = Some(Place::EmptyFile),
            _ if *place == Some(Place::File) => *place = None,
            _ => *place = Some(Place::File),
        }
    }

    fn manifests(&self, deployment: Deployment) -> Vec<Manifest> {
        let mut manifests = Vec::new();
        for module in MODULES {
            let mut add = |name, place| {
                manifests.push(Manifest {
                    name,
                    module,
                    place,
                })
            };
            let own = || {
                self.0
                    .iter()
                    .filter(|(_, other, place)| *other == module && place.is_some())
            };
            if own().any(|(name, ..)| name.namespace == SHARED) {
                add(Name::new(Kind::Namespace, "", SHARED), Place::File);
            }
            let profile = deployment.has_profile.then_some(PROFILE);
            for choice in [deployment.stage].into_iter().chain(profile) {
                let name = format!("{}-{module}-{choice}", deployment.project);
                add(
                    Name::new(Kind::ConfigMap, deployment.namespace, &name),
                    Place::File,
                );
            }
            for (name, _, place) in own() {
                add(name.clone(), place.unwrap_or(Place::File));
            }
        }
        manifests
    }
}

/// The same steps for the same seed. The last of them delete everything.
pub fn history(seed: u64) -> Vec<Step> {
    let rng = &mut Rng::with_seed(seed);
    let mut checkouts = PEOPLE.map(|person| Checkout::new(person, rng));
    let mut steps = Vec::new();
    for _ in 0..STEPS {
        let person = rng.usize(..PEOPLE.len());
        let ((project, namespace), checkout) = (PEOPLE[person], &mut checkouts[person]);
        let deployment = Deployment {
            project,
            namespace,
            has_profile: rng.u8(..5) == 0,
            stage: if rng.u8(..5) == 0 { "trial" } else { "live" },
        };
        for _ in 0..rng.usize(..4) {
            checkout.edit(project, rng);
        }
        let known = checkout.0[rng.usize(..checkout.0.len())].0.clone();
        let verb = match rng.u8(..40) {
            0..20 => Ok(Verb::Run),
            20..22 => Ok(Verb::Force),
            22..26 => Ok(Verb::Dev),
            26..33 => Ok(Verb::Delete),
            33..37 => Err(Step::Create(made_by_hand(namespace, rng))),
            37..39 => Err(Step::Annotate(known)),
            _ => Err(Step::Damage(deployment)),
        };
        let command = |verb| Command {
            verb,
            deployment,
            module: MODULES.get(rng.usize(..8)).copied(),
            manifests: checkout.manifests(deployment),
            killed_after: (rng.u8(..5) == 0).then(|| rng.usize(..9)),
        };
        steps.push(verb.map(command).map_or_else(|step| step, Step::Command));
    }
    // The first project's Namespace can go only after the second project has.
    for person in [0, 2, 0] {
        let (project, namespace) = PEOPLE[person];
        let deployment = Deployment {
            project,
            namespace,
            has_profile: false,
            stage: "live",
        };
        steps.push(Step::Command(Command {
            verb: Verb::DeleteAll,
            deployment,
            module: None,
            manifests: checkouts[person].manifests(deployment),
            killed_after: None,
        }));
    }
    steps
}

fn made_by_hand(namespace: &str, rng: &mut Rng) -> Name {
    match rng.u8(..4) {
        0 => Name::new(Kind::ConfigMap, namespace, "settings"),
        1 => Name::new(Kind::ConfigMap, namespace, "copy"),
        2 => Name::new(Kind::Deployment, namespace, "reader"),
        _ => Name::new(Kind::PersistentVolumeClaim, SHARED, "backup"),
    }
}
