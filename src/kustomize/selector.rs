//! Picks objects by type, name, namespace, labels and annotations.

use super::field::Field;
use super::label_selector::LabelSelector;
use super::pattern::Pattern;
use super::resource::Resource;
use super::resources::Resources;
use crate::error::Result;

pub struct Selector {
    /// Group, version, kind, name and namespace.
    patterns: [Pattern; 5],
    labels: LabelSelector,
    annotations: LabelSelector,
}

impl Selector {
    pub fn read(field: Field) -> Result<Self> {
        field.of(&[
            "group",
            "version",
            "kind",
            "name",
            "namespace",
            "labelSelector",
            "annotationSelector",
        ])?;
        let pattern =
            |key| Pattern::new(field.get(key).text()?).map_err(|error| error.at(field.get(key).at));
        let terms = |key| {
            LabelSelector::parse(&field.get(key).text()?)
                .map_err(|error| error.at(field.get(key).at))
        };
        Ok(Self {
            patterns: [
                pattern("group")?,
                pattern("version")?,
                pattern("kind")?,
                pattern("name")?,
                pattern("namespace")?,
            ],
            labels: terms("labelSelector")?,
            annotations: terms("annotationSelector")?,
        })
    }

    /// The targets of a patch: the name and the namespace may each be the first or the current one.
    pub fn select(&self, resources: &Resources) -> Vec<usize> {
        let [_, _, kind, name, namespace] = &self.patterns;
        self.filter(resources, |resource| {
            let ends = [resource.original(), resource.current()];
            kind.matches(&resource.id.of.kind)
                && ends.iter().any(|alias| name.matches(alias.name))
                && ends.iter().any(|alias| namespace.matches(alias.scope))
                && self.matches_api(resource)
        })
    }

    /// The targets of a replacement: one of the ids that an object has had must match as a whole.
    pub fn select_by_any_id(&self, resources: &Resources, rejects: &[Self]) -> Vec<usize> {
        self.filter(resources, |resource| {
            self.matches_any_id(resource) && !rejects.iter().any(|reject| reject.rejects(resource))
        })
    }

    fn filter(&self, resources: &Resources, test: impl Fn(&Resource) -> bool) -> Vec<usize> {
        let pick = |(position, resource)| {
            (test(resource) && self.matches_metadata(resource)).then_some(position)
        };
        match self.patterns[3].exact() {
            Some(name) => resources.maybe_named(name, None).filter_map(pick).collect(),
            None => resources.iter().filter_map(pick).collect(),
        }
    }

    fn rejects(&self, resource: &Resource) -> bool {
        let names_an_id = self
            .patterns
            .iter()
            .any(|pattern| !matches!(pattern, Pattern::Any));
        let has_terms = !self.labels.is_empty() || !self.annotations.is_empty();
        (names_an_id && self.matches_any_id(resource))
            || (has_terms && self.matches_metadata(resource))
    }

    fn matches_any_id(&self, resource: &Resource) -> bool {
        let [_, _, kind, name, namespace] = &self.patterns;
        let mut current = resource.current();
        current.scope = &resource.id.namespace;
        let mut aliases = resource.earlier().chain([current]);
        aliases.any(|alias| {
            kind.matches(alias.kind) && name.matches(alias.name) && namespace.matches(alias.scope)
        }) && self.matches_api(resource)
    }

    fn matches_api(&self, resource: &Resource) -> bool {
        let [group, version, ..] = &self.patterns;
        group.matches(&resource.id.of.group) && version.matches(&resource.id.of.version)
    }

    fn matches_metadata(&self, resource: &Resource) -> bool {
        self.labels.matches(resource.metadata("labels"))
            && self.annotations.matches(resource.metadata("annotations"))
    }
}
