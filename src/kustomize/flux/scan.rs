//! The resources that Flux lists for a folder that has no kustomization.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::kustomize::kustomization::FILE_NAMES;
use crate::kustomize::session::Session;

/// The patterns that Flux always excludes from a git repository, where they could match YAML.
const ALWAYS_IGNORED: &str = "\
.git/\n.github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml
codeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml";

/// Lists every YAML file below `dir`. A folder with a kustomization is listed in place of its
/// files.
pub fn resources(root: &Path, dir: &Path, session: &Session) -> Result<Vec<String>> {
    session.watch_folder(dir);
    let mut ignored = Ignored::default();
    ignored.add(root, ALWAYS_IGNORED);
    let above: Vec<_> = dir
        .ancestors()
        .take_while(|folder| folder.starts_with(root))
        .collect();
    above
        .into_iter()
        .rev()
        .try_for_each(|folder| ignored.read(folder, session))?;
    let mut names = Vec::new();
    let mut walk = WalkDir::new(dir)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(|error| Error::new(error.to_string()))?;
        let path = entry.path();
        let is_resource = if !entry.file_type().is_dir() {
            path.extension()
                .is_some_and(|extension| extension == "yaml" || extension == "yml")
                && !ignored.has(path)
        } else if FILE_NAMES
            .iter()
            .map(|name| path.join(name))
            .any(|file| file.is_file() && !ignored.has(&file))
        {
            walk.skip_current_dir();
            true
        } else {
            ignored.read(path, session)?;
            false
        };
        if is_resource {
            names.push(format!(
                "./{}",
                path.strip_prefix(dir).unwrap_or(path).display()
            ));
        }
    }
    Ok(names)
}

/// The rules of `.sourceignore` files, which use the syntax of `.gitignore`.
#[derive(Default)]
struct Ignored(Vec<Rule>);

struct Rule {
    dir: PathBuf,
    /// The globs match the path itself, unless the rule is only for folders, and everything below
    /// it.
    globs: Vec<GlobMatcher>,
    ignores: bool,
}

impl Ignored {
    fn read(&mut self, dir: &Path, session: &Session) -> Result<()> {
        let file = dir.join(".sourceignore");
        session.watch(&file);
        if file.is_file() {
            let rules = crate::text::read(&file)?;
            let at = crate::location::Location::of_file(&file);
            if let Some(warning) = crate::text::misread_by("Flux", rules.as_bytes(), &at) {
                session.warn(warning);
            }
            self.add(dir, &rules);
        }
        Ok(())
    }

    fn add(&mut self, dir: &Path, text: &str) {
        for line in text
            .lines()
            .map(str::trim_end)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let (ignores, line) = line
                .strip_prefix('!')
                .map_or((true, line), |rest| (false, rest));
            let name = line.trim_end_matches('/');
            let glob = if name.contains('/') {
                name.trim_start_matches('/').into()
            } else {
                format!("**/{name}")
            };
            let patterns = [format!("{glob}/**")]
                .into_iter()
                .chain((name == line).then_some(glob));
            let globs = patterns.filter_map(|pattern| {
                Some(
                    GlobBuilder::new(&pattern)
                        .literal_separator(true)
                        .build()
                        .ok()?
                        .compile_matcher(),
                )
            });
            self.0.push(Rule {
                dir: dir.into(),
                globs: globs.collect(),
                ignores,
            });
        }
    }

    fn has(&self, file: &Path) -> bool {
        let matches = |rule: &&Rule| {
            file.strip_prefix(&rule.dir)
                .is_ok_and(|rest| rule.globs.iter().any(|glob| glob.is_match(rest)))
        };
        self.0
            .iter()
            .rfind(matches)
            .is_some_and(|rule| rule.ignores)
    }
}
