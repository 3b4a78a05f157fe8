//! One entry of `requires`: the file that it leads to, and the modules that it chooses there.

use std::path::Path;

use super::{Key, Loader, Request};
use crate::config::Mode;
use crate::config::document::Document;
use crate::config::model::{Located, Requirement, Text};
use crate::config::selection::unknown;
use crate::config::source::Source;
use crate::error::{Error, Result};
use crate::location::Location;

impl Loader<'_> {
    /// Where a requirement leads, and with which profiles.
    pub(super) async fn request(
        &mut self,
        from: &Request,
        key: Key,
        requirement: &Located<Requirement>,
        active: &[Text],
    ) -> Result<Request> {
        if requirement.google_cloud_storage.is_some()
            || requirement.google_cloud_build_repo_v2.is_some()
        {
            return Err(
                Error::new("devloop does not fetch configs from Google Cloud")
                    .at(&requirement.at)
                    .hint("use `git`, or copy the files and use `path`"),
            );
        }
        let base = from.source.folder().unwrap_or(&self.dir).to_owned();
        let source = match (&requirement.git, &requirement.path) {
            (Some(git), _) => {
                let top = self
                    .selection
                    .remote_cache
                    .checkout(git, &base, self.reporter)
                    .await?;
                let path = git
                    .path
                    .as_ref()
                    .map_or(".", |path| path.trim_start_matches('/'));
                Source::find(Some(&top.join(path)), &top, &mut self.tried)
                    .map_err(|error| error.at(&requirement.at))?
            }
            (None, Some(path)) => self.find_required(path, &base, key)?,
            (None, None) => from.source.clone(),
        };
        self.warn_of_unknown_activators(key, requirement);
        let due = requirement.active_profiles.iter().filter(|profile| {
            profile.activated_by.is_empty()
                || profile
                    .activated_by
                    .iter()
                    .any(|name| active.contains(name))
        });
        let passed_on = self
            .selection
            .profiles
            .iter()
            .filter(|_| !self.selection.no_propagation);
        let is_first = self.files.get_index_of(&source.identity()) == Some(0);
        Ok(Request {
            dir: source
                .folder()
                .filter(|_| !is_first)
                .unwrap_or(&self.dir)
                .to_owned(),
            remote: from.remote || requirement.git.is_some() || matches!(source, Source::Url(_)),
            profiles: due
                .map(|profile| profile.name.to_string())
                .chain(passed_on.cloned())
                .collect(),
            wanted: key.wanted,
            at: requirement.at.clone(),
            source,
        })
    }

    /// A misspelt name in `activatedBy` would silently leave its profile off.
    fn warn_of_unknown_activators(&self, from: Key, requirement: &Requirement) {
        let own = &self.files[from.file][from.document].written.profiles;
        let own = || own.iter().map(|profile| profile.name.as_str());
        let profiles = requirement.active_profiles.iter().filter(|_| from.wanted);
        for name in profiles.flat_map(|profile| &profile.activated_by) {
            if own().all(|known| known != name.as_str()) {
                let warning = unknown("profile", name, own());
                self.reporter.warn(warning.at(&name.at));
            }
        }
    }

    /// Skaffold's `diagnose` starts the first file's `requires` from the working directory, and
    /// scripts rely on it to check a copy of the config that lies elsewhere.
    fn find_required(&mut self, path: &Text, base: &Path, from: Key) -> Result<Source> {
        let written = Some(Path::new(&**path));
        let mut found = Source::find(written, base, &mut self.tried);
        if found.is_err() && from.file == 0 && self.selection.mode == Mode::Diagnose {
            found = Source::find(written, &self.dir, &mut self.tried).or(found);
        }
        found.map_err(|error| error.at(&path.at))
    }

    pub(super) async fn require(
        &mut self,
        request: &Request,
        from: Key,
        requirement: &Requirement,
    ) -> Result<Vec<usize>> {
        let (file, documents) = self.read(request).await?;
        if file == from.file && documents.len() == 1 && requirement.path.is_some() {
            let label = self.chain.last().map_or("", |(_, label)| label);
            return Err(Error::new(format!("the module `{label}` requires itself"))
                .at(&request.at)
                .hint("remove this entry, or lead it to another file"));
        }
        let names = || documents.iter().filter_map(Document::name);
        if let Some(missing) = requirement
            .configs
            .iter()
            .find(|name| names().all(|known| known != ***name))
        {
            let place = Location::of_file(request.source.name());
            return Err(unknown("module", missing, names())
                .note(format!("looked in {place}"))
                .at(&missing.at));
        }
        let chosen =
            documents.iter().enumerate().filter(
                |(index, document)| match &requirement.configs[..] {
                    [] => (file, *index) != (from.file, from.document),
                    configs => configs.iter().any(|name| Some(&***name) == document.name()),
                },
            );
        let chosen: Vec<_> = chosen.collect();
        let profiles = || {
            chosen
                .iter()
                .flat_map(|(_, document)| &document.written.profiles)
                .map(|profile| profile.name.as_str())
        };
        for name in requirement
            .active_profiles
            .iter()
            .map(|profile| &profile.name)
            .filter(|_| from.wanted)
        {
            if profiles().all(|known| known != name.trim_start_matches('-')) {
                self.reporter
                    .warn(unknown("profile", name, profiles()).at(&name.at));
            }
        }
        let mut modules = Vec::new();
        for (document, _) in &chosen {
            modules.extend(self.visit(request, file, *document).await?);
        }
        Ok(modules)
    }
}
