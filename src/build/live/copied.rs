//! Works out what a build would make of an edit to files that the Dockerfile only copies.
//!
//! The image's own files are the check on each conclusion. Whatever is in doubt is left to a build:
//! a deleted file may uncover one of the base, and builders differ on links and new folders.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::tree::{self, Tree, is_within, parent};
use crate::build::builders::Plan;
use crate::build::dockerfile::Write;
use crate::build::files::{Snapshot, slashed};
use crate::build::layout::placement;
use crate::image::Placement;
use crate::image::helper::{Changes, Entry, Kind};
use crate::location::shown;
use crate::platform;

pub struct Edit<'a> {
    pub plan: &'a Plan,
    pub context: &'a Path,
    /// The sources that `tree` was made from, and the present ones.
    pub old: &'a Snapshot,
    pub new: &'a Snapshot,
    pub tree: &'a Tree,
}

const UNSURE: &str = "may not land in the image as it is";

/// Fails for a file that says how to build, or that a step reads.
pub fn check_unread(plan: &Plan, context: &Path, files: &[PathBuf]) -> Result<(), String> {
    for file in files.iter().filter(|file| !file.is_dir()) {
        let name = file.strip_prefix(context).map(slashed);
        if plan.recipes.contains(file) {
            return Err(about(file, "has changed"));
        } else if name.map_or(true, |name| plan.copies.is_read(&name)) {
            return Err(about(file, "is read by a build step"));
        }
    }
    Ok(())
}

fn about(file: &Path, reason: &str) -> String {
    format!("{} {reason}", shown(file).display())
}

impl Edit<'_> {
    /// `saved` count as changed even where a coarse clock hides it.
    pub fn changes(&self, saved: &[PathBuf]) -> Result<Changes, String> {
        let (old, new) = (self.old.entries(), self.new.entries());
        let mut changed: BTreeSet<_> = self.old.touched_by(self.new).collect();
        let files = saved
            .iter()
            .filter(|it| new.get(*it).is_some_and(Metadata::is_file));
        changed.extend(files.map(PathBuf::as_path));
        let modes = |path| [old, new].map(|it| it.get(path).map(platform::file_mode));
        let remoded = new.keys().filter(|path| modes(*path)[0] != modes(*path)[1]);
        changed.extend(remoded.map(PathBuf::as_path));

        let changed = Vec::from_iter(changed.into_iter().map(Path::to_owned));
        check_unread(self.plan, self.context, &changed)?;
        let sizes = changed.iter().filter_map(|file| new.get(file));
        tree::check_size(sizes.map(Metadata::len).sum())?;
        let mut changes = Changes::new();
        for file in &changed {
            let copies = self.copies_of(file).map_err(|it| about(file, it))?;
            let is_new = |(path, entry): &(String, Entry)| {
                !(self.tree.0.get(path)).is_some_and(|old| tree::is_same(old, entry))
            };
            let copies = copies.into_iter().filter(is_new);
            changes.extend(copies.map(|(path, entry)| (path, Some(entry))));
        }
        Ok(changes)
    }

    fn copies_of(&self, file: &Path) -> Result<Vec<(String, Entry)>, &'static str> {
        let now = self.new.entries().get(file).ok_or("is gone")?;
        let before = self.old.entries().get(file);
        if !now.is_file() || before.is_some_and(|it| !it.is_file()) {
            return Err("is a folder or a link");
        }
        // A link that a source names has a tree of its own, and may lead to this file.
        let follows_links = self.new.files.trees.len() > 1;
        let placements = self.placements(file).filter(|_| !follows_links);
        let content = bytes::Bytes::from(fs_err::read(file).map_err(|_| "cannot be read")?);
        let mut copies = Vec::new();
        for (step, placed) in placements.ok_or(UNSURE)? {
            let present = self.tree.0.get(&placed.path);
            let is_as_expected = match (before, present) {
                (Some(before), Some(it)) => it.kind == Kind::File && it.size == before.len(),
                (None, None) => self.tree.has_folder(parent(&placed.path)),
                _ => false,
            };
            if !is_as_expected || self.may_be_replaced(file, step, &placed.path) {
                return Err(UNSURE);
            }
            let owned_alike = match placed.owner {
                Some(_) => Some(present.or_else(|| self.sibling(file, step)).ok_or(UNSURE)?),
                None => None,
            };
            let mode = placed.octal_mode().map_err(|_| UNSURE)?;
            let entry = Entry {
                kind: Kind::File,
                mode: mode.unwrap_or_else(|| platform::file_mode(now)),
                uid: owned_alike.map_or(0, |it| it.uid),
                gid: owned_alike.map_or(0, |it| it.gid),
                size: content.len() as u64,
                content: Some(content.clone()),
                stamp: None,
            };
            copies.push((placed.path, entry));
        }
        Ok(copies)
    }

    /// Each place that the file is copied to, with the last step that copies it there.
    fn placements(&self, file: &Path) -> Option<Vec<(usize, Placement)>> {
        let name = file.strip_prefix(self.context).ok().map(slashed)?;
        let mut found: Vec<(usize, Placement)> = Vec::new();
        for (step, write) in self.plan.copies.last.iter().enumerate() {
            if let Write::Copy(source) = write
                && let Some(placed) = placement(source, &name)
            {
                found.retain(|(_, earlier)| earlier.path != placed.path);
                found.push((step, placed));
            }
        }
        let is_sure = !found.is_empty() && !self.plan.surely_ignored.ignores(&name);
        is_sure.then_some(found)
    }

    /// Whether a step after `step` may put something else at `path`.
    fn may_be_replaced(&self, file: &Path, step: usize, path: &str) -> bool {
        // A destination that is not in the tree lies behind a link, so it could be anywhere.
        let is_unclear = |to: &str| {
            let entry = self.tree.0.get(to);
            to != "/" && entry.is_none_or(|it| it.kind == Kind::Link)
        };
        let name = Path::new(path).file_name();
        let mut later = self.plan.copies.last[step + 1..].iter();
        later.any(|write| match write {
            Write::Run => true,
            Write::Below(to) => is_within(path, to) || is_unclear(to),
            Write::Copy(source) => source.destination.as_ref().is_none_or(|to| {
                let others = self.new.entries().keys().filter(|other| *other != file);
                let namesakes = others.filter(|other| other.file_name() == name);
                let mut names = namesakes.filter_map(|it| it.strip_prefix(self.context).ok());
                let lands = |it| placement(source, &slashed(it)).is_some_and(|it| it.path == path);
                to.path == path || is_unclear(&to.path) || names.any(lands)
            }),
        })
    }

    /// What the same step has made of another file in the same folder.
    fn sibling(&self, file: &Path, step: usize) -> Option<&Entry> {
        let others = self.old.regular_files();
        others
            .filter(|other| other.parent() == file.parent())
            .find_map(|other| {
                let mut placements = self.placements(other)?.into_iter();
                let (_, placed) = placements.find(|(own, _)| *own == step)?;
                let entry = self.tree.0.get(&placed.path);
                entry.filter(|_| !self.may_be_replaced(other, step, &placed.path))
            })
    }
}
