//! Which fields each transformer works on: kustomize's defaults, with `configurations` and `crds`.

mod crds;
mod defaults;
mod spec;

use std::sync::{Arc, LazyLock};

pub use spec::{Leaf, Spec, Specs, TypeCheck, extend};

use super::field::{Field, Rules};
use super::kustomization::Kustomization;
use super::resource::Type;
use super::session::Session;
use super::sort;
use crate::error::Result;

#[derive(Clone, Copy)]
pub enum Section {
    Prefix,
    Suffix,
    Namespace,
    CommonLabels,
    Labels,
    TemplateLabels,
    Annotations,
    Vars,
    Images,
    Replicas,
}

/// The sections' names, in their order, and then that of the references.
const KEYS: [&str; 11] = [
    "namePrefix",
    "nameSuffix",
    "namespace",
    "commonLabels",
    "labels",
    "templateLabels",
    "commonAnnotations",
    "varReference",
    "images",
    "replicas",
    "nameReference",
];

#[derive(Clone, Default)]
pub struct Config {
    sections: [Specs; 10],
    /// For each type, the fields that name objects of that type.
    pub references: Vec<(Type, Specs)>,
}

static DEFAULT: LazyLock<Arc<Config>> = LazyLock::new(|| Arc::new(defaults::config().sorted()));

impl Config {
    pub fn get(&self, section: Section) -> &Specs {
        &self.sections[section as usize]
    }

    /// Adds a kustomization's own configuration to what its bases brought.
    pub fn add_own(
        inherited: Option<Arc<Self>>,
        kustomization: &Kustomization,
        session: &Session,
    ) -> Result<Arc<Self>> {
        let read = |key: &str, parse: fn(&super::session::SourceText) -> Result<Self>| {
            let mut all = None::<Self>;
            for entry in kustomization.get(key).items()? {
                let one = parse(&session.read(&kustomization.dir, &entry.text()?, entry.at)?)?;
                all = Some(
                    all.unwrap_or_default()
                        .merged(&one.sorted())
                        .map_err(|error| error.at(entry.at))?,
                );
            }
            Result::<_>::Ok(all)
        };
        let at = kustomization.get("configurations").at;
        let own = match read("configurations", |source| {
            Self::read(Field::root(
                &source.settings()?,
                "configurations",
                Rules::Configuration,
            ))
        })? {
            Some(custom) => Arc::new(
                Self::clone(&DEFAULT)
                    .merged(&custom)
                    .map_err(|error| error.at(at))?,
            ),
            None => DEFAULT.clone(),
        };
        let config = Self::merge(inherited, &own).map_err(|error| error.at(at))?;
        match read("crds", crds::read)? {
            Some(more) => Self::merge(Some(config), &Arc::new(more))
                .map_err(|error| error.at(kustomization.get("crds").at)),
            None => Ok(config),
        }
    }

    /// Most kustomizations have the defaults alone, which then stay shared.
    pub fn merge(known: Option<Arc<Self>>, more: &Arc<Self>) -> Result<Arc<Self>> {
        if Arc::ptr_eq(known.as_ref().unwrap_or(&DEFAULT), more) {
            return Ok(more.clone());
        }
        Ok(Arc::new(
            Arc::unwrap_or_clone(known.unwrap_or_default()).merged(more)?,
        ))
    }

    fn read(root: Field) -> Result<Self> {
        root.of(&KEYS)?;
        let mut config = Self::default();
        for (section, key) in config.sections.iter_mut().zip(KEYS) {
            *section = Spec::read_all(root.get(key))?;
        }
        for item in root.get("nameReference").items()? {
            item.of(&["group", "version", "kind", "fieldSpecs"])?;
            config
                .references
                .push((Type::read(item)?, Spec::read_all(item.get("fieldSpecs"))?));
        }
        Ok(config)
    }

    fn merged(mut self, more: &Self) -> Result<Self> {
        for (section, more) in self.sections.iter_mut().zip(&more.sections) {
            extend(section, more)?;
        }
        for (target, more) in &more.references {
            match self
                .references
                .iter_mut()
                .find(|(known, _)| known == target)
            {
                Some((_, specs)) => extend(specs, more)?,
                None => self.references.push((target.clone(), more.clone())),
            }
        }
        Ok(self.sorted())
    }

    /// The order decides which of two overlapping specs survives the next merge.
    fn sorted(mut self) -> Self {
        for section in &mut self.sections {
            section.sort_by_cached_key(|spec| sort::type_key(&spec.of));
        }
        self.references
            .sort_by_cached_key(|(target, _)| sort::type_key(target));
        self
    }
}
