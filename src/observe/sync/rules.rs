//! Where an artifact's changed files belong in its containers. No I/O.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::config::model::{FileSync, Located, SyncRule, Text};
use crate::error::{Error, Result};
use crate::image::Placement;

#[derive(Default)]
pub struct Rules {
    context: PathBuf,
    manual: Vec<(GlobMatcher, SyncRule)>,
    infer: Vec<GlobMatcher>,
    run: Vec<(Vec<GlobMatcher>, Located<Vec<String>>)>,
}

impl Rules {
    pub fn new(sync: &FileSync, context: &Path) -> Result<Self> {
        let manual = sync
            .manual
            .iter()
            .map(|rule| Ok((matcher(&rule.src)?, rule.clone())));
        let run = sync.run.iter().map(|run| {
            let globs = run.when.iter().map(matcher).collect::<Result<_>>()?;
            Ok((globs, run.command.clone()))
        });
        Ok(Self {
            run: run.collect::<Result<_>>()?,
            context: context.to_owned(),
            manual: manual.collect::<Result<_>>()?,
            infer: sync.infer.iter().map(matcher).collect::<Result<_>>()?,
        })
    }

    /// Where the file goes, or why it goes nowhere. `copied_to` is what the Dockerfile does with it.
    pub fn destinations(
        &self,
        file: &Path,
        workdir: &str,
        copied_to: Vec<Placement>,
    ) -> Result<Vec<Placement>, &'static str> {
        let relative = self.relative(file)?;
        let rules = self
            .manual
            .iter()
            .filter(|(glob, _)| glob.is_match(&relative));
        let as_in_image = |path: String| {
            let copy = copied_to.iter().find(|copy| copy.path == path);
            copy.cloned().unwrap_or_else(|| Placement::at(path))
        };
        let placed: Vec<_> = rules
            .map(|(_, rule)| as_in_image(place(rule, &relative, workdir)))
            .collect();
        if !placed.is_empty() {
            Ok(placed)
        } else if self.infer.iter().any(|glob| glob.is_match(&relative)) {
            Some(copied_to)
                .filter(|all| !all.is_empty())
                .ok_or("is not copied straight into the image")
        } else {
            Err("matches no sync rule")
        }
    }

    /// The `run` commands that these changes call for, in declared order.
    pub fn commands_after<'a>(
        &self,
        changed: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Vec<Located<Vec<String>>> {
        let names = changed
            .into_iter()
            .filter_map(|file| self.relative(file).ok());
        let names: Vec<_> = names.collect();
        let is_due = |globs: &[GlobMatcher]| {
            let matches = |name| globs.is_empty() || globs.iter().any(|glob| glob.is_match(name));
            names.iter().any(matches)
        };
        let due = self.run.iter().filter(|(globs, _)| is_due(globs));
        due.map(|(_, command)| command.clone()).collect()
    }

    fn relative(&self, file: &Path) -> Result<String, &'static str> {
        let relative = pathdiff::diff_paths(file, &self.context).ok_or("is outside the context")?;
        let parts: Option<Vec<_>> = relative
            .components()
            .map(Component::as_os_str)
            .map(|it| it.to_str())
            .collect();
        Ok(parts.ok_or("has a name that is not UTF-8")?.join("/"))
    }
}

fn matcher(pattern: &Text) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern.trim_start_matches("./"))
        .literal_separator(true)
        .build();
    let glob = glob.map_err(|error| Error::new(error.to_string()).at(&pattern.at))?;
    Ok(glob.compile_matcher())
}

fn place(rule: &SyncRule, relative: &str, workdir: &str) -> String {
    let base = if rule.dest.starts_with('/') {
        ""
    } else {
        workdir
    };
    let rest = relative
        .strip_prefix(rule.strip.trim_start_matches("./"))
        .unwrap_or(relative);
    let mut parts = Vec::new();
    for part in [base, &rule.dest, rest]
        .into_iter()
        .flat_map(|path| path.split('/'))
    {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn destinations(sync: &FileSync, file: &str, copied_to: &[&str]) -> String {
        let rules = Rules::new(sync, Path::new("/p")).unwrap();
        let copied_to = Vec::from_iter(copied_to.iter().map(|it| Placement::at(it.to_string())));
        let found = rules.destinations(&Path::new("/p").join(file), "/app", copied_to);
        let paths = found.map(|all| Vec::from_iter(all.into_iter().map(|it| it.path)));
        paths.map_or_else(str::to_owned, |all| all.join(" "))
    }

    #[test]
    fn a_manual_rule_joins_dest_and_the_stripped_path() {
        let cases = [
            ("src/**/*.js", ".", "", "src/a/b.js", "/app/src/a/b.js"),
            ("src/**/*.js", "/www", "src/", "src/b.js", "/www/b.js"),
            ("src/**", "../www/", "src", "src/.env", "/www/.env"),
            (
                "./*.{js,css}",
                "static",
                "",
                "a b.css",
                "/app/static/a b.css",
            ),
            ("*.js", ".", "", "src/b.js", "matches no sync rule"),
        ];
        for (src, dest, strip, file, expected) in cases {
            let manual = vec![SyncRule {
                src: src.into(),
                dest: dest.into(),
                strip: strip.into(),
            }];
            assert_eq!(
                destinations(
                    &FileSync {
                        manual,
                        ..Default::default()
                    },
                    file,
                    &[]
                ),
                expected
            );
        }
    }

    #[test]
    fn an_inferred_file_goes_wherever_the_dockerfile_copies_it() {
        let sync = FileSync {
            infer: vec!["**/*.js".into()],
            ..Default::default()
        };
        assert_eq!(
            destinations(&sync, "a.js", &["/a.js", "/b/a.js"]),
            "/a.js /b/a.js"
        );
        assert_eq!(
            destinations(&sync, "a.js", &[]),
            "is not copied straight into the image"
        );
        assert_eq!(
            destinations(&sync, "a.go", &["/a.go"]),
            "matches no sync rule"
        );
    }
}
