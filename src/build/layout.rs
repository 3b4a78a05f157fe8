//! Where an artifact's files are in its image, for copying them into running containers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builders::Plan;
use super::dockerfile::CopySource;
use super::files::{clean, slashed};
use crate::image;

#[derive(Clone)]
pub struct Layout {
    pub(super) workdir: String,
    pub(super) context: PathBuf,
    pub(super) plan: Arc<Plan>,
}

impl image::Layout for Layout {
    fn workdir(&self) -> &str {
        if self.workdir.is_empty() {
            "/"
        } else {
            &self.workdir
        }
    }

    fn is_recipe(&self, file: &Path) -> bool {
        self.plan.recipes.iter().any(|recipe| recipe == file)
    }

    fn destinations(&self, file: &Path) -> Vec<String> {
        let Ok(name) = file.strip_prefix(&self.context).map(slashed) else {
            return Vec::new();
        };
        let mut found: Vec<_> = self
            .plan
            .in_image
            .iter()
            .filter_map(|source| self.destination(source, &name))
            .collect();
        found.sort();
        found.dedup();
        found
    }
}

impl Layout {
    fn destination(&self, source: &CopySource, name: &str) -> Option<String> {
        let (to, pattern) = (source.destination.as_ref()?, source.to_pattern());
        let matched = pattern.covering(name)?;
        // A folder's contents are copied, and not the folder.
        let below = if matched != name {
            name.strip_prefix(matched)?
        } else if to.is_folder {
            name.rsplit('/').next()?
        } else {
            ""
        };
        Some(format!("/{}", clean(&format!("{}/{below}", to.path))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::dockerfile::{Dockerfile, Frontend};
    use crate::image::Layout as _;

    #[test]
    fn a_file_goes_wherever_the_last_stage_copies_it() {
        let text = "FROM scratch AS other\nCOPY . /other\nFROM scratch\nWORKDIR /app\nCOPY src lib/\nCOPY *.js ./\nCOPY a.js /b.js\nCOPY src/x/* /flat/\nCOPY notes /app\n";
        let in_image = Dockerfile::parse(text)
            .read(
                &Default::default(),
                None,
                &Default::default(),
                Frontend::BuildKit,
            )
            .in_image;
        let layout = Layout {
            workdir: String::new(),
            context: "/p".into(),
            plan: Arc::new(Plan {
                in_image,
                ..Plan::default()
            }),
        };
        let cases = [
            ("/p/a.js", "/app/a.js /b.js"),
            ("/p/src/x/y/z", "/app/lib/x/y/z /flat/z"),
            ("/p/notes", "/app/notes"),
            ("/p/README", ""),
            ("/elsewhere/a.js", ""),
        ];
        for (file, expected) in cases {
            assert_eq!(
                layout.destinations(Path::new(file)).join(" "),
                expected,
                "{file}"
            );
        }
    }
}
