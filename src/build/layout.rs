//! Where an artifact's files are in its image, for copying them into running containers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builders::{JibSync, Plan, buildpacks_sync_rules};
use super::dockerfile::CopySource;
use super::files::{clean, slashed};
use crate::error::{Error, Result};
use crate::image::{self, AutoSync, Placement};

#[derive(Clone)]
pub struct Layout {
    pub(super) workdir: String,
    pub(super) context: PathBuf,
    pub(super) plan: Arc<Plan>,
    pub(super) auto: Option<Arc<Auto>>,
}

/// The builders that choose the files for `sync.auto`.
pub enum Auto {
    /// With the image's labels.
    Buildpacks(BTreeMap<String, String>),
    Jib(JibSync),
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

    fn destinations(&self, file: &Path) -> Vec<Placement> {
        let Ok(name) = file.strip_prefix(&self.context).map(slashed) else {
            return Vec::new();
        };
        let copies = self.plan.in_image.iter();
        // Of two copies to one path, the later one stays.
        let by_path: BTreeMap<_, _> = (copies.filter_map(|source| placement(source, &name)))
            .map(|placement| (placement.path.clone(), placement))
            .collect();
        by_path.into_values().collect()
    }

    async fn auto_sync(&self, changed: &[PathBuf]) -> Result<AutoSync> {
        match self.auto.as_deref() {
            Some(Auto::Buildpacks(labels)) => buildpacks_sync_rules(labels).map(AutoSync::Rules),
            Some(Auto::Jib(jib)) => jib.files_after(changed).await.map(AutoSync::Files),
            None => Err(Error::new(
                "`sync.auto` is for Jib and Buildpacks; use `sync.infer` or `--live`",
            )),
        }
    }
}

pub(super) fn placement(source: &CopySource, name: &str) -> Option<Placement> {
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
    Some(Placement {
        path: format!("/{}", clean(&format!("{}/{below}", to.path))),
        owner: to.owner.clone(),
        mode: to.mode.clone(),
        copied_folders: below.trim_start_matches('/').matches('/').count(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::dockerfile::{Dockerfile, Frontend};
    use crate::image::Layout as _;

    fn destinations(dockerfile: &str, file: &str) -> Vec<Placement> {
        let in_image = Dockerfile::parse(dockerfile)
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
            auto: None,
        };
        layout.destinations(Path::new(file))
    }

    #[test]
    fn a_file_goes_wherever_the_last_stage_copies_it() {
        let text = "FROM scratch AS other\nCOPY . /other\nFROM scratch\nWORKDIR /app\nCOPY src lib/\nCOPY *.js ./\nCOPY a.js /b.js\nCOPY src/x/* /flat/\nCOPY notes /app\n";
        let cases = [
            ("/p/a.js", "/app/a.js /b.js"),
            ("/p/src/x/y/z", "/app/lib/x/y/z /flat/z"),
            ("/p/notes", "/app/notes"),
            ("/p/README", ""),
            ("/elsewhere/a.js", ""),
        ];
        for (file, expected) in cases {
            let paths = destinations(text, file).into_iter().map(|it| it.path);
            assert_eq!(Vec::from_iter(paths).join(" "), expected, "{file}");
        }
    }

    #[test]
    fn the_last_copy_to_a_path_gives_its_owner_and_mode() {
        let text = "FROM scratch\nARG WHO=app\nCOPY --chown=1 . /app\nCOPY --chown=$WHO:web --chmod=640 src /app/src\n";
        let expected = Placement {
            path: "/app/src/x/y/z".into(),
            owner: Some("app:web".into()),
            mode: Some("640".into()),
            copied_folders: 2,
        };
        assert_eq!(destinations(text, "/p/src/x/y/z"), [expected]);
    }
}
