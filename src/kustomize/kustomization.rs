//! Finds a folder's kustomization file and checks its top-level fields.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::field::{Field, Rules};
use super::session::{Session, SourceText};
use super::{generate, tree};
use crate::error::{Error, Result};
use crate::location::shown;
use crate::yaml::Node;

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

const FIELDS: &[&str] = &[
    "apiVersion",
    "kind",
    "metadata",
    "resources",
    "bases",
    "components",
    "namespace",
    "namePrefix",
    "nameSuffix",
    "labels",
    "commonLabels",
    "commonAnnotations",
    "images",
    "imageTags",
    "replicas",
    "patches",
    "patchesStrategicMerge",
    "patchesJson6902",
    "replacements",
    "vars",
    "configMapGenerator",
    "secretGenerator",
    "generatorOptions",
    "generators",
    "transformers",
    "validators",
    "configurations",
    "crds",
    "openapi",
    "sortOptions",
    "buildMetadata",
    "helmCharts",
    "helmGlobals",
    "helmChartInflationGenerator",
];

pub struct Kustomization {
    /// The folder, with symbolic links resolved.
    pub dir: PathBuf,
    pub file_name: &'static str,
    pub node: Node,
}

impl Kustomization {
    pub fn load(dir: &Path, session: &Session) -> Result<Self> {
        Self::find(dir, session)?.ok_or_else(|| {
            Error::new(format!(
                "{} has no kustomization.yaml",
                shown(dir).display()
            ))
            .hint("name a folder that has one, or list the folder's files one by one")
        })
    }

    pub fn find(dir: &Path, session: &Session) -> Result<Option<Self>> {
        let mut present = FILE_NAMES.into_iter().filter(|name| {
            let path = dir.join(name);
            session.watch(&path);
            // An unreadable file counts as found, so that the read error is reported.
            path.metadata().map_or_else(
                |error| error.kind() != ErrorKind::NotFound,
                |found| !found.is_dir(),
            )
        });
        let Some(file_name) = present.next() else {
            return Ok(None);
        };
        if let Some(other) = present.next() {
            return Err(Error::new(format!(
                "{} has both {file_name} and {other}",
                shown(dir).display()
            ))
            .hint("remove one of them"));
        }
        let (path, metadata) = session.locate(dir, file_name)?;
        let node = SourceText::decode(session.read_located(dir, &path, &metadata)?)?.settings()?;
        let dir = dir.into();
        Ok(Some(Self {
            dir,
            file_name,
            node,
        }))
    }

    pub fn root(&self) -> Field<'_> {
        Field::root(&self.node, self.file_name, Rules::Kustomization)
    }

    pub fn get<'a>(&'a self, key: &'a str) -> Field<'a> {
        self.root().get(key)
    }

    /// The entries of a list, and then those under its older name.
    pub fn joined<'a>(&'a self, key: &'a str, old_key: &'a str) -> Result<Vec<Field<'a>>> {
        Ok([self.get(key).items()?, self.get(old_key).items()?].concat())
    }

    pub fn is_component(&self) -> bool {
        self.get("kind")
            .text()
            .is_ok_and(|kind| kind == "Component")
    }

    pub fn check(&self, session: &Session) -> Result<()> {
        let (kind, version) = (self.get("kind"), self.get("apiVersion"));
        let expected = match &*kind.text()? {
            "" | "Kustomization" => "kustomize.config.k8s.io/v1beta1",
            "Component" => "kustomize.config.k8s.io/v1alpha1",
            other => {
                return Err(kind.error(format!(
                    "`kind` must be Kustomization or Component, not {other}"
                )));
            }
        };
        if !["", expected].contains(&&*version.text()?) {
            return Err(version.error(format!("`apiVersion` must be {expected}")));
        }
        self.root().of(FIELDS)?;
        self.get("metadata")
            .of(&["name", "namespace", "labels", "annotations"])?;
        self.get("sortOptions")
            .of(&["order", "legacySortOptions"])?;
        let options = self.get("generatorOptions").of(&generate::OPTIONS)?;
        options.get("labels").pairs()?;
        options.get("annotations").pairs()?;
        self.get("buildMetadata").texts()?;
        let is_blank =
            |node: &Node| tree::as_scalar(node).is_some_and(|value| value.text.is_empty());
        if FIELDS[2..]
            .iter()
            .all(|key| self.get(key).node.is_none_or(is_blank))
        {
            return Err(self
                .root()
                .error("the kustomization is empty")
                .hint("list some `resources`"));
        }
        match self
            .joined("helmCharts", "helmChartInflationGenerator")?
            .first()
        {
            Some(chart) => Err(session.needs_binary(chart.at, "`helmCharts`")),
            None => Ok(()),
        }
    }
}
